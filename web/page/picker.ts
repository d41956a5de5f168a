import type { HostedModel, ModelSource } from "sfumato";
import { formatBytes } from "../shared/bytes.js";
import { element } from "./dom.js";
import type { OfferedModel } from "./engine.js";

const FAMILIES: Readonly<Record<string, string>> = { sd1: "SD 1.x", sd2: "SD 2.x", sdxl: "SDXL" };

function isHosted(model: OfferedModel | undefined): model is HostedModel {
  return model !== undefined && "storedBytes" in model;
}

function describe(family: string, ...facts: string[]): string {
  return [FAMILIES[family] ?? family, ...facts].filter(Boolean).join(" · ");
}

/** The choice of model: those that the engine offers, and the file that the visitor last opened. */
export class Picker {
  readonly #select = element("model", HTMLSelectElement);
  readonly #note = element("model-note", HTMLElement);
  #offered: readonly OfferedModel[] = [];
  #own: { file: File; family: string } | undefined;
  #source: ModelSource | undefined;

  constructor(chosen: () => void) {
    this.#select.addEventListener("change", () => {
      this.#source = this.#offered[this.#select.selectedIndex]?.name ?? this.#own?.file;
      this.#draw();
      chosen();
    });
    this.#draw();
  }

  get source(): ModelSource | undefined {
    return this.#source;
  }

  /** What must be downloaded before the chosen model can draw. */
  get missingBytes(): number {
    const model = this.#chosen();
    return isHosted(model) ? model.bytes - model.storedBytes : 0;
  }

  showOffered(models: readonly OfferedModel[]): void {
    this.#offered = models;
    if (!(this.#source instanceof File) && !this.#chosen()) {
      const isAtHand = (model: OfferedModel) => (isHosted(model) ? model.storedBytes === model.bytes : model.isDefault);
      this.#source = (models.find(isAtHand) ?? models[0])?.name;
    }
    this.#draw();
  }

  chooseOwn(file: File, family: string): void {
    this.#own = { file, family };
    this.#source = file;
    this.#draw();
  }

  #chosen(): OfferedModel | undefined {
    return this.#offered.find((model) => model.name === this.#source);
  }

  #draw(): void {
    const sources = [...this.#offered.map((model) => model.name), ...(this.#own ? [this.#own.file] : [])];
    const names = sources.map((source) => (typeof source === "string" ? source : source.name));
    this.#select.replaceChildren(...(names.length > 0 ? names : ["No model yet"]).map((name) => new Option(name)));
    this.#select.selectedIndex = this.#source === undefined ? 0 : sources.indexOf(this.#source);
    this.#select.disabled = sources.length === 0;
    const model = this.#chosen();
    element("remove", HTMLButtonElement).hidden = !(isHosted(model) && model.storedBytes > 0);
    element("model-invitation", HTMLElement).hidden = sources.length > 0;
    this.#note.textContent = this.#describe(model);
  }

  #describe(model: OfferedModel | undefined): string {
    if (!model) {
      return this.#own ? describe(this.#own.family, formatBytes(this.#own.file.size), "read from your disk") : "";
    }
    if (!isHosted(model)) return describe(model.family, "on the server");
    const share = Math.floor((100 * model.storedBytes) / model.bytes);
    const partly = model.storedBytes > 0 ? `${share}% stored` : "not downloaded";
    return describe(model.family, formatBytes(model.bytes), share === 100 ? "stored here" : partly);
  }
}
