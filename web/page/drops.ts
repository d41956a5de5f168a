import { element } from "./dom.js";

/** Hands over the files that are chosen in `input`, or dropped anywhere on the page. */
export function onFiles(input: HTMLInputElement, open: (files: File[]) => void): void {
  input.addEventListener("change", () => {
    if (input.files?.length) open([...input.files]);
    input.value = "";
  });

  const endings = input.accept.split(",");
  const target = element("drop", HTMLElement);
  const onDrag = (type: "dragenter" | "dragover" | "drop", act: (files: File[]) => void) =>
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      // It would lie under a dialog, and so never learn that the drag has left.
      if (document.querySelector("dialog[open]")) return;
      target.hidden = type === "drop";
      act([...event.dataTransfer.files]);
    });
  onDrag("dragenter", () => {});
  onDrag("dragover", () => {});
  onDrag("drop", (files) => {
    // A whole download may be dragged along, with its notes.
    const likely = files.filter(({ name }) => endings.some((ending) => name.toLowerCase().endsWith(ending)));
    if (files.length > 0) open(likely.length > 0 ? likely : files.slice(0, 1));
  });
  target.addEventListener("dragleave", () => {
    target.hidden = true;
  });
}
