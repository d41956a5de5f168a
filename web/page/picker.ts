import type { HostedModel, ModelSource } from "sfumato";
import { formatBytes } from "../shared/bytes.js";
import { element } from "./dom.js";

const FAMILIES: Readonly<Record<string, string>> = { sd1: "SD 1.x", sd2: "SD 2.x", sdxl: "SDXL" };

/** The choice of model: the site's, and the file that the visitor last opened. */
export class Picker {
  readonly #select = element("model", HTMLSelectElement);
  readonly #remove = element("remove", HTMLButtonElement);
  #hosted: readonly HostedModel[] = [];
  #own: { file: File; family: string } | undefined;
  #source: ModelSource | undefined;

  constructor(actions: { choose: () => void; open: (files: File[]) => void; remove: (name: string) => void }) {
    this.#select.addEventListener("change", () => {
      this.#source = this.#hosted[this.#select.selectedIndex]?.name ?? this.#own?.file;
      this.#draw();
      actions.choose();
    });
    this.#remove.addEventListener("click", () => {
      this.#select.focus();
      if (typeof this.#source === "string") actions.remove(this.#source);
    });
    const input = element("file", HTMLInputElement);
    for (const id of ["open", "add-lora"])
      element(id, HTMLButtonElement).addEventListener("click", () => input.click());
    input.addEventListener("change", () => {
      if (input.files?.length) actions.open([...input.files]);
      input.value = "";
    });
    acceptDrops(input.accept.split(","), actions.open);
    this.#draw();
  }

  get source(): ModelSource | undefined {
    return this.#source;
  }

  /** What must be downloaded before the chosen model can draw. */
  get missingBytes(): number {
    const model = this.#chosenHosted();
    return model ? model.bytes - model.storedBytes : 0;
  }

  showHosted(models: readonly HostedModel[]): void {
    this.#hosted = models;
    this.#source ??= (models.find((model) => model.storedBytes === model.bytes) ?? models[0])?.name;
    this.#draw();
  }

  chooseOwn(file: File, family: string): void {
    this.#own = { file, family };
    this.#source = file;
    this.#draw();
  }

  #chosenHosted(): HostedModel | undefined {
    return this.#hosted.find((model) => model.name === this.#source);
  }

  #draw(): void {
    const sources = [...this.#hosted.map((model) => model.name), ...(this.#own ? [this.#own.file] : [])];
    const names = sources.map((source) => (typeof source === "string" ? source : source.name));
    this.#select.replaceChildren(...(names.length > 0 ? names : ["No model yet"]).map((name) => new Option(name)));
    this.#select.selectedIndex = this.#source === undefined ? 0 : sources.indexOf(this.#source);
    this.#select.disabled = sources.length === 0;
    this.#remove.hidden = !this.#chosenHosted()?.storedBytes;
    element("model-note", HTMLElement).textContent = this.#describe();
  }

  #describe(): string {
    const line = (family: string, bytes: number, where: string) =>
      `${FAMILIES[family] ?? family} · ${formatBytes(bytes)} · ${where}`;
    const model = this.#chosenHosted();
    if (!model) {
      if (!this.#own) return "Open or drop a .safetensors checkpoint.";
      return line(this.#own.family, this.#own.file.size, "read from your disk");
    }
    const share = Math.floor((100 * model.storedBytes) / model.bytes);
    const partly = model.storedBytes > 0 ? `${share}% stored` : "not downloaded";
    return line(model.family, model.bytes, share === 100 ? "stored here" : partly);
  }
}

function acceptDrops(endings: readonly string[], open: (files: File[]) => void): void {
  const target = element("drop", HTMLElement);
  const onFiles = (type: "dragenter" | "dragover" | "drop", act: (files: File[]) => void) =>
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      target.hidden = type === "drop";
      act([...event.dataTransfer.files]);
    });
  onFiles("dragenter", () => {});
  onFiles("dragover", () => {});
  onFiles("drop", (files) => {
    // A whole download may be dragged along, with its notes and pictures.
    const likely = files.filter(({ name }) => endings.some((ending) => name.toLowerCase().endsWith(ending)));
    if (files.length > 0) open(likely.length > 0 ? likely : files.slice(0, 1));
  });
  target.addEventListener("dragleave", () => {
    target.hidden = true;
  });
}
