import type { Phase, Progress } from "sfumato";
import { formatBytes } from "../shared/bytes.js";
import { element } from "./dom.js";
import { describeSearch } from "./tuner.js";

const LABELS: Record<Phase, string> = {
  test: "Testing the GPU",
  download: "Downloading the model",
  compile: "Compiling for your GPU",
  load: "Loading the weights",
  probe: "Examining the model",
  text: "Reading the prompt",
  sample: "Drawing",
  decode: "Decoding the picture",
  check: "Checking the picture",
  tune: "Tuning",
};

function formatPace(stepsPerSecond: number): string {
  return stepsPerSecond >= 1 ? `${stepsPerSecond.toFixed(1)} it/s` : `${(1 / stepsPerSecond).toFixed(1)} s/it`;
}

/** The progress bar, and the words round it. */
export class Meter {
  /** Of the last sampling, such as "3.2 it/s". */
  pace = "";
  readonly #phase = element("phase", HTMLElement);
  readonly #rate = element("rate", HTMLElement);
  readonly #bar = element("bar", HTMLProgressElement);
  #first: (Progress & { time: number }) | undefined;
  #step = 0;

  start(): void {
    this.#first = undefined;
    this.#phase.textContent = "Getting ready";
    this.#rate.textContent = this.pace = "";
    this.#bar.value = 0;
  }

  readonly update = (progress: Progress): void => {
    if (this.#first?.phase !== progress.phase) {
      this.#first = { ...progress, time: performance.now() };
      this.#phase.textContent = LABELS[progress.phase];
    }
    const seconds = (performance.now() - this.#first.time) / 1000;
    const { step = 0, steps, bytes = 0, totalBytes, tuning } = progress;
    if (step > this.#step && seconds > 0) this.pace = formatPace(step / seconds);
    this.#step = step;

    const parts: string[] = [];
    if (steps) parts.push(`Step ${Math.min(step + 1, steps)} of ${steps}`, this.pace);
    if (tuning) parts.push(describeSearch(tuning));
    if (totalBytes) {
      const arrived = bytes - (this.#first.bytes ?? 0);
      parts.push(`${formatBytes(bytes)} of ${formatBytes(totalBytes)}`);
      if (seconds > 1 && arrived > 0) parts.push(`${formatBytes(arrived / seconds)}/s`);
    }
    this.#rate.textContent = parts.filter(Boolean).join(" · ");
    this.#bar.value = progress.fraction;
  };
}
