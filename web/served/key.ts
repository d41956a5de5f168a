import { element } from "../page/dom.js";
import { Failure } from "../page/engine.js";
import type { Keyring } from "./client.js";

const STORED_AS = "sfumato-api-key";

/** A browser that blocks cookies throws at the mere mention of storage. */
function withStorage<Result>(use: (storage: Storage) => Result): Result | undefined {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}

/** Asks for the API key, and keeps it for as long as the tab is open. */
export class KeyDialog implements Keyring {
  key = withStorage((storage) => storage.getItem(STORED_AS)) ?? "";
  readonly #dialog = element("key-dialog", HTMLDialogElement);
  readonly #field = element("key", HTMLInputElement);
  #asking: Promise<void> | undefined;
  #isDeclined = false;

  constructor() {
    element("key-cancel", HTMLButtonElement).addEventListener("click", () => this.#dialog.close());
    // Only something that the visitor then does may bring the question back.
    for (const type of ["click", "change", "drop", "paste", "submit"]) {
      document.addEventListener(type, () => this.#allowAsking(), { capture: true });
    }
  }

  /** Calls that are refused together share one question. */
  async replace(refused: string): Promise<void> {
    if (refused === this.key && !this.#isDeclined) {
      this.#asking ??= this.#ask();
      await this.#asking;
    }
    if (this.#isDeclined)
      throw new Failure("This server needs an API key", "Try again, and give the key when it is asked for.");
  }

  #allowAsking(): void {
    this.#isDeclined = false;
  }

  async #ask(): Promise<void> {
    element("key-refused", HTMLElement).hidden = this.key === "";
    this.#dialog.returnValue = "";
    this.#dialog.showModal();
    await new Promise((closed) => this.#dialog.addEventListener("close", closed, { once: true }));
    this.#isDeclined = this.#dialog.returnValue === "";
    if (!this.#isDeclined) this.key = this.#field.value.trim();
    withStorage((storage) => storage.setItem(STORED_AS, this.key));
    this.#field.value = "";
    this.#asking = undefined;
  }
}
