import type { Lora } from "sfumato";
import { create, element } from "./dom.js";

const list = element("loras", HTMLElement);
/** Each file's field for its scale, in the order shown. */
const scales = new Map<File, HTMLInputElement>();

function remove(file: File): void {
  scales.get(file)?.closest("li")?.remove();
  scales.delete(file);
}

/** It takes the place of a file that looks the same. */
export function addLora({ file, scale = 1 }: Lora): void {
  for (const old of scales.keys()) if (old.name === file.name && old.size === file.size) remove(old);
  const name = file.name.replace(/(?<=.)\.[^.]*$/, "");
  const field = create("input", { type: "number", step: "any", value: String(scale), placeholder: "1" });
  const button = create("button", { type: "button", className: "link" }, "Remove");
  field.setAttribute("aria-label", `Scale of ${name}`);
  button.setAttribute("aria-label", `Remove ${name}`);
  button.addEventListener("click", () => {
    element("add-lora", HTMLButtonElement).focus();
    remove(file);
  });
  list.append(create("li", { className: "beside" }, create("span", { title: file.name }, name), field, button));
  scales.set(file, field);
}

export function readLoras(): Lora[] {
  return Array.from(scales, ([file, field]) => ({ file, ...(field.value && { scale: field.valueAsNumber }) }));
}

export function showLoras(loras: readonly Lora[]): void {
  for (const file of scales.keys()) remove(file);
  loras.forEach(addLora);
}
