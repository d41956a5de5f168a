import { formatBytes } from "../shared/bytes.js";
import { element } from "./dom.js";
import type { Progress } from "./engine.js";

const LABELS: Record<Progress["phase"], string> = {
  busy: "The server's queue is full",
  queue: "Waiting in the queue",
  silent: "The server is not answering",
  test: "Testing the GPU",
  download: "Downloading the model",
  compile: "Compiling the model",
  load: "Loading the weights",
  probe: "Examining the model",
  text: "Reading the prompt",
  encode: "Reading the picture",
  sample: "Drawing",
  upscale: "Enlarging the picture",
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
    const { step = 0, steps, bytes = 0, totalBytes, detail = "" } = progress;
    const taken = step - (this.#first.step ?? 0);
    if (step > this.#step && taken > 0 && seconds > 0) this.pace = formatPace(taken / seconds);
    this.#step = step;

    const parts = [detail];
    if (steps) parts.push(`Step ${Math.min(step + 1, steps)} of ${steps}`, this.pace);
    if (totalBytes) {
      const arrived = bytes - (this.#first.bytes ?? 0);
      parts.push(`${formatBytes(bytes)} of ${formatBytes(totalBytes)}`);
      if (seconds > 1 && arrived > 0) parts.push(`${formatBytes(arrived / seconds)}/s`);
    }
    this.#rate.textContent = parts.filter(Boolean).join(" · ");
    this.#bar.value = progress.fraction;
  };
}
