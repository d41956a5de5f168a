import { create, element } from "./dom.js";

export interface Scaled<Source> {
  readonly source: Source;
  readonly scale?: number;
}

/** The LoRAs in use, each with a field for its scale. A source is a file, or a name on a server. */
export class LoraList<Source extends File | string> {
  readonly #list = element("loras", HTMLElement);
  /** In the order shown. */
  readonly #scales = new Map<Source, HTMLInputElement>();

  /** `adder` is the control that adds one, and gets the focus when one is removed. */
  constructor(private readonly adder: HTMLElement) {}

  /** It takes the place of one that looks the same. */
  add({ source, scale = 1 }: Scaled<Source>): void {
    for (const old of this.#scales.keys()) if (looksOf(old) === looksOf(source)) this.#remove(old);
    const title = typeof source === "string" ? source : source.name;
    const name = typeof source === "string" ? source : title.replace(/(?<=.)\.[^.]*$/, "");
    const field = create("input", { type: "number", step: "any", value: String(scale), placeholder: "1" });
    const button = create("button", { type: "button", className: "link" }, "Remove");
    field.setAttribute("aria-label", `Scale of ${name}`);
    button.setAttribute("aria-label", `Remove ${name}`);
    button.addEventListener("click", () => {
      this.adder.focus();
      this.#remove(source);
    });
    this.#list.append(create("li", { className: "beside" }, create("span", { title }, name), field, button));
    this.#scales.set(source, field);
  }

  read(): Scaled<Source>[] {
    return Array.from(this.#scales, ([source, field]) => ({
      source,
      ...(field.value && { scale: field.valueAsNumber }),
    }));
  }

  show(loras: readonly Scaled<Source>[]): void {
    for (const source of this.#scales.keys()) this.#remove(source);
    for (const lora of loras) this.add(lora);
  }

  #remove(source: Source): void {
    this.#scales.get(source)?.closest("li")?.remove();
    this.#scales.delete(source);
  }
}

function looksOf(source: File | string): string {
  return typeof source === "string" ? source : `${source.size} ${source.name}`;
}
