"""Draws the benchmark's times: `python -m bench.chart FILE TITLE TIMES_AS_JSON`."""

import json
import statistics
import sys

import matplotlib
from matplotlib.figure import Figure

from bench.report import OURS, TITLES


def draw(title: str, times_by_job: dict[str, dict[str, list[float]]]) -> Figure:
    figure = Figure(figsize=(7, 0.4 + 1.3 * len(times_by_job)), layout="constrained")
    panels = figure.subplots(len(times_by_job), sharex=True, squeeze=False)[:, 0]
    for panel, (job, times) in zip(panels, times_by_job.items(), strict=True):
        bars = panel.barh(
            [TITLES[name] for name in times],
            [statistics.median(seconds) for seconds in times.values()],
            color=["#b4532a" if name == OURS else "#a9a9a9" for name in times],
        )
        panel.bar_label(bars, fmt="%.1f s", padding=3)
        panel.set_title(job, loc="left", fontsize="medium", fontweight="bold")
        panel.invert_yaxis()
        panel.set_xticks([])
        panel.spines[["top", "right", "bottom"]].set_visible(False)
        panel.margins(x=0.08)
    figure.supxlabel(f"Shorter is faster. {title}", fontsize="small")
    return figure


if __name__ == "__main__":
    path, title, times = sys.argv[1:]
    matplotlib.rcParams["svg.fonttype"] = "none"  # Text stays text, and the file small.
    draw(title, json.loads(times)).savefig(path)
