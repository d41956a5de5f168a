"""Checks the CUDA back end on this machine's GPU and times it beside PyTorch, within eight minutes and offline."""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench.environment import ROOT
from bench.gpu import stages
from bench.gpu.kit import DEFAULT_KIT
from bench.gpu.plan import REAL, REHEARSAL, Plan
from bench.gpu.session import Report, Session


def check(session: Session, plan: Plan) -> None:
    """Nothing here is timed, so it all runs at once."""
    first, *others = plan.models

    def write_and_verify() -> None:
        stages.write_model(session, first)
        stages.verify(session, first, plan.verified_size)

    work = {f"verify {first.name}": write_and_verify}
    work |= {f"write {model.name}": partial(stages.write_model, session, model) for model in others}
    work |= {f"conformance at {kind}": partial(stages.conformance, session, kind) for kind in ("f16", "bf16", "f32")}
    work |= {f"picture {name}": partial(stages.picture, session, name) for name in plan.pictures}
    with ThreadPoolExecutor(1 if plan.is_rehearsal else len(work)) as pool:
        list(pool.map(session.stage, work, work.values()))


def measure(session: Session, plan: Plan) -> None:
    """One at a time, and the most wanted first."""
    for model in plan.models:
        session.stage(f"limits of {model.name}", partial(stages.limits, session, plan, model))
        session.stage(f"steps of {model.name}", partial(stages.steps, session, plan, model))
        if model is plan.models[0]:
            session.stage("ops", partial(stages.ops, session, plan))
    for model in plan.models:
        session.stage(f"profile of {model.name}", partial(stages.profile, session, plan, model))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.gpu", description=__doc__)
    parser.add_argument("--kit", type=Path, default=DEFAULT_KIT, help="what `make gpu-kit` made")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "gpu-report", help="gets the report and the log")
    parser.add_argument("--seconds", type=float, default=465, help="whatever is unfinished by then is stopped")
    parser.add_argument(
        "--rehearse", type=Path, metavar="STAND_INS", help="with small models, on build/tests/cuda-stand-ins"
    )
    arguments = parser.parse_args()
    if not (arguments.kit / "bin" / "sfumato").exists():
        sys.exit(f"{arguments.kit} holds no kit. Make one with `make gpu-kit`.")
    stand_ins = arguments.rehearse.absolute() if arguments.rehearse else None
    plan = REHEARSAL if stand_ins else REAL

    report = Report(arguments.out)
    if plan.is_rehearsal:
        report.verdict("A rehearsal", None, "The GPU is emulated and PyTorch is on the CPU: no time or size is real")
    with tempfile.TemporaryDirectory() as work:
        session = Session(arguments.kit.absolute(), Path(work), report, arguments.seconds, stand_ins)
        session.stage("GPU", partial(stages.find_gpu, session))
        if report.passed:
            check(session, plan)
            measure(session, plan)
    print(f"\n{report.text()}\nThe figures and the log are in {arguments.out}.")
    sys.exit(0 if report.passed else 1)


if __name__ == "__main__":
    main()
