import { element } from "../page/dom.js";
import { onFiles } from "../page/drops.js";
import { Failure, isAbort } from "../page/engine.js";
import { showStart } from "../page/form.js";
import { clearNotice, onFailure } from "../page/messages.js";
import type { Mark } from "./mask.js";
import { formatShare, Painter } from "./painter.js";
import type { Photo, Redrawing } from "./request.js";

/** The part of the form for image to image: the picture to start from, its strength, and its mask. */
export class PhotoField {
  readonly #choose = element("choose-photo", HTMLButtonElement);
  readonly #thumbnail = element("photo-thumbnail", HTMLImageElement);
  readonly #strength = element("strength", HTMLInputElement);
  readonly #maskBlur = element("maskBlur", HTMLInputElement);
  readonly #onlyMasked = element("onlyMasked", HTMLInputElement);
  readonly #painter = new Painter((share) => this.#drawMask(share));
  #photo: Photo | undefined;
  #reading: AbortController | undefined;

  constructor(private readonly readPhoto: (file: File, signal: AbortSignal) => Promise<Photo>) {
    const input = element("photo-file", HTMLInputElement);
    onFiles(input, ([file]) => this.open(file));
    document.addEventListener("paste", ({ clipboardData }) => {
      // Text that is copied from a document often comes with a picture of itself.
      if (!clipboardData?.types.includes("text/html") || !clipboardData.getData("text")) {
        void this.open(clipboardData?.files[0]);
      }
    });
    this.#choose.addEventListener("click", () => input.click());
    element("paint", HTMLButtonElement).addEventListener("click", () => this.#painter.open());
    element("remove-photo", HTMLButtonElement).addEventListener("click", () => {
      this.show(undefined);
      this.#choose.focus();
    });
    this.#strength.addEventListener("input", () => this.#drawStrength());
  }

  /** A file that is refused leaves the old picture and its mask. */
  async open(file: File | undefined): Promise<void> {
    if (!file) return;
    const reading = new AbortController();
    this.#setReading(reading);
    clearNotice();
    try {
      this.#use(await this.readPhoto(file, reading.signal), []);
      element("photo", HTMLElement).scrollIntoView({ block: "nearest" });
    } catch (error) {
      if (isAbort(error)) return;
      onFailure(error instanceof Failure ? new Failure(`${file.name} was not opened`, error.message) : error);
    }
    this.#setReading(undefined);
  }

  read(): Redrawing | undefined {
    if (!this.#photo) return undefined;
    return {
      photo: this.#photo,
      strength: this.#strength.valueAsNumber,
      marks: this.#painter.marks,
      maskBlur: this.#maskBlur.valueAsNumber || 0,
      onlyMasked: this.#onlyMasked.checked,
    };
  }

  show(redrawing: Redrawing | undefined): void {
    this.#setReading(undefined);
    if (redrawing) {
      this.#strength.valueAsNumber = redrawing.strength;
      this.#maskBlur.value = String(redrawing.maskBlur || "");
      this.#onlyMasked.checked = redrawing.onlyMasked;
    }
    this.#use(redrawing?.photo, redrawing?.marks ?? []);
  }

  #setReading(reading: AbortController | undefined): void {
    this.#reading?.abort();
    this.#reading = reading;
    element("photo-reading", HTMLElement).textContent = reading ? "Opening…" : "";
    element("generate", HTMLButtonElement).setCustomValidity(reading ? "Wait for the picture to open." : "");
  }

  #use(photo: Photo | undefined, marks: readonly Mark[]): void {
    this.#photo = photo;
    URL.revokeObjectURL(this.#thumbnail.src);
    element("photo", HTMLElement).hidden = !photo;
    this.#choose.textContent = photo ? "Choose another…" : "Choose a picture…";
    showStart(photo !== undefined);
    // A field that is hidden cannot say that it is wrong.
    this.#maskBlur.disabled = true;
    if (!photo) return;
    this.#thumbnail.src = URL.createObjectURL(photo.view);
    Object.assign(element("photo-name", HTMLElement), { textContent: photo.name, title: photo.name });
    this.#painter.show(photo, this.#thumbnail.src, marks);
    this.#drawStrength();
  }

  #drawStrength(): void {
    element("strength-value", HTMLElement).textContent = this.#strength.valueAsNumber.toFixed(2);
  }

  #drawMask(share: number): void {
    const size = `${this.#photo?.width} × ${this.#photo?.height}`;
    element("photo-facts", HTMLElement).textContent = share > 0 ? `${size} · ${formatShare(share)} masked` : size;
    element("paint", HTMLElement).textContent = share > 0 ? "Edit the mask…" : "Paint a mask…";
    element("mask-settings", HTMLElement).hidden = this.#maskBlur.disabled = share === 0;
    const { overlay } = this.#painter;
    const small = element("mask-thumbnail", HTMLCanvasElement);
    small.height = Math.ceil((small.width * overlay.height) / overlay.width);
    small.getContext("2d")?.drawImage(overlay, 0, 0, small.width, small.height);
  }
}
