import type { Gain, Tuning } from "sfumato";
import { element } from "../page/dom.js";
import { log } from "../page/messages.js";

const MOST_LOGGED_KERNELS = 25;

function speedUp({ before, after }: Gain): string {
  return `${(after > 0 ? before / after : 1).toFixed(2)}×`;
}

export function describeSearch(tuning: Tuning): string {
  const { kernels, untimed } = tuning;
  if (untimed > 0) return `Timing kernel ${kernels.length + 1} of ${kernels.length + untimed}`;
  return `${speedUp(tuning)} so far · ${kernels.reduce((sum, { tried }) => sum + tried, 0)} tried`;
}

/** The Tune button, and what has come of it. */
export class Tuner {
  readonly #button = element("tune", HTMLButtonElement);
  readonly #note = element("tuning-note", HTMLElement);
  readonly #export = element("export", HTMLAnchorElement);
  readonly #invitation = this.#note.textContent;
  #isRunning = false;

  constructor(actions: { start: (seconds: number) => void; stop: () => void; forget: () => void }) {
    this.#button.addEventListener("click", () => {
      if (this.#isRunning) actions.stop();
      else actions.start(Number(element("budget", HTMLSelectElement).value));
    });
    element("forget", HTMLButtonElement).addEventListener("click", () => {
      this.#button.focus();
      this.#note.textContent = this.#invitation;
      actions.forget();
    });
  }

  set running(isRunning: boolean) {
    this.#isRunning = isRunning;
    this.#button.textContent = isRunning ? "Stop" : "Tune";
  }

  showResult(tuning: Tuning): void {
    const { before, after, kernels, untimed } = tuning;
    const gain = after < before ? `Tuned kernels run ${speedUp(tuning)} as fast.` : "Nothing faster so far.";
    this.#note.textContent = untimed > 0 ? "That was too short. Tune again to go on." : gain;
    const rows = [...kernels.slice(0, MOST_LOGGED_KERNELS), { ...tuning, name: `all ${kernels.length} kernels` }];
    const lines = rows.map((row) => `${row.before.toFixed(4)} → ${row.after.toFixed(4)}  ${speedUp(row)}  ${row.name}`);
    log(["Seconds in one picture, before and after tuning:", ...lines].join("\n"));
  }

  showRecords(lines: string): void {
    element("records", HTMLElement).hidden = lines === "";
    URL.revokeObjectURL(this.#export.href);
    this.#export.href = URL.createObjectURL(new Blob([lines], { type: "application/jsonl" }));
  }
}
