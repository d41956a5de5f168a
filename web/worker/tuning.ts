import type { Tuning } from "sfumato";
import { reasonOf, SfumatoError } from "../shared/errors.js";
import type { Request } from "../shared/protocol.js";
import type { Core } from "./core.js";
import type { Job } from "./job.js";
import type { Records } from "./records.js";

/** One search for faster schedules. It outlives each core that a bad candidate spoils. */
export class Search {
  readonly #start = performance.now();
  #lines = "";
  /** The record to keep if the candidate on the GPU is never heard of again, even by this tab. */
  #attempt = "";
  #isSaved = true;
  #tuning: Tuning = { before: 0, after: 0, untimed: 0, kernels: [] };

  constructor(
    private readonly records: Records,
    private readonly seconds: number,
    private readonly job: Job,
  ) {
    if (!(Number.isFinite(seconds) && seconds > 0)) {
      throw new SfumatoError("input", `Tuning for ${seconds} seconds is not possible. Give a number above 0.`);
    }
  }

  /** `open` gives a new core, with the model open on the stored records. */
  async run(request: Request, open: () => Promise<Core>): Promise<Tuning> {
    this.#lines = (await this.records.read()).replace(/[^\n]$/, "$&\n");
    for (let done = false; !done; ) {
      const core = await open();
      try {
        await this.#searchOn(core, request);
        done = true;
      } catch (error) {
        const isCandidates =
          error !== this.job.signal.reason && !(error instanceof SfumatoError && error.kind === "storage");
        if (!isCandidates || !this.#attempt) throw error;
        this.#lines += this.#attempt;
        this.job.say("note", `A candidate failed, and is skipped: ${reasonOf(error)}`);
        done = this.#spent() >= this.seconds;
      } finally {
        core.free();
        this.#attempt = "";
        await this.#save();
      }
    }
    return this.#tuning;
  }

  #searchOn(core: Core, request: Request): Promise<void> {
    return core.tune(request, this.seconds - this.#spent(), this.job, {
      beforeAdvance: () => (this.#isSaved ? undefined : this.#save()),
      listener: (event) => {
        if (event.type === "tuning") {
          this.#tuning = event.tuning;
          const fraction = Math.min(this.#spent() / this.seconds, 1);
          this.job.progress({ phase: "tune", fraction, tuning: event.tuning });
        }
        if (event.type !== "attempting" && event.type !== "measured") return;
        if (event.type === "measured") this.#lines += event.line;
        this.#attempt = event.type === "attempting" ? event.line : "";
        this.#isSaved = false;
      },
    });
  }

  #spent(): number {
    return (performance.now() - this.#start) / 1000;
  }

  #save(): Promise<void> {
    this.#isSaved = true;
    return this.records.write(this.#lines + this.#attempt);
  }
}
