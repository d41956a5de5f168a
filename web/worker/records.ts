import { SfumatoError } from "../shared/errors.js";
import { Storage } from "./storage.js";

const KEY = "records.jsonl";

/** The browser's tuning records, for all its GPUs. Only the core reads what is in a line. */
export class Records {
  readonly #storage: Storage;

  constructor(private readonly site: string) {
    this.#storage = new Storage(site, "tuning");
  }

  /** None if the browser keeps nothing for this page. */
  async read(): Promise<string> {
    const file = await this.#storage.get(KEY).catch(() => undefined);
    return file?.text() ?? "";
  }

  write(lines: string): Promise<void> {
    return this.#storage.put(KEY, new TextEncoder().encode(lines)).catch(() => {
      throw new SfumatoError(
        "storage",
        "Tuning records cannot be stored. Remove a model, or let this site store data.",
      );
    });
  }

  /** Two tabs would spoil each other's times, and overwrite each other's records. */
  alone<Result>(work: () => Promise<Result>): Promise<Result> {
    return navigator.locks.request(`sfumato-tuning ${this.site}`, { ifAvailable: true }, (lock) => {
      if (!lock) throw new SfumatoError("input", "Another tab is tuning. Let it finish, or stop it there.");
      return work();
    });
  }

  forget(): Promise<void> {
    return this.alone(() => this.#storage.delete([KEY]));
  }
}
