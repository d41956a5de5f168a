import type { Message, Progress } from "sfumato";
import type { Reply } from "../shared/protocol.js";

const PROGRESS_MILLISECONDS = 50;

/** One call from the page, as the code that serves it sees it. */
export class Job {
  #last: Progress | undefined;
  #lastTime = 0;
  #heldBack: number | undefined;

  constructor(
    readonly signal: AbortSignal,
    private readonly send: (reply: Reply, transfer?: Transferable[]) => void,
  ) {}

  /** Passes on every new phase and step, and enough of the rest for a smooth bar. */
  progress(progress: Progress): void {
    const last = this.#last;
    const isSame = last?.phase === progress.phase && last.step === progress.step;
    const isEarly = performance.now() - this.#lastTime < PROGRESS_MILLISECONDS && progress.fraction < 1;
    if (isSame && last.fraction === progress.fraction) return;
    clearTimeout(this.#heldBack);
    if (isSame && isEarly) {
      // It may be the last for a long time, as when a download stalls.
      this.#heldBack = setTimeout(() => this.progress(progress), PROGRESS_MILLISECONDS);
      return;
    }
    this.#last = progress;
    this.#lastTime = performance.now();
    this.send({ type: "progress", progress });
  }

  say(kind: Message["kind"], text: string): void {
    this.send({ type: "message", message: { kind, text } });
  }

  preview(preview: ImageBitmap): void {
    this.send({ type: "preview", preview }, [preview]);
  }
}
