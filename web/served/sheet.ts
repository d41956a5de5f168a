import { element } from "../page/dom.js";
import type { Point } from "./mask.js";
import type { Photo } from "./request.js";

/** A place in the window. */
export type Spot = Pick<MouseEvent, "clientX" | "clientY">;

/** On the screen, for one of the photo's. */
const MOST_PIXELS_ACROSS = 32;
const LEAST_MOST_ZOOM = 4;

/** The photo as the painter shows it: zoomed, scrolled, and with the brush's outline on it. */
export class Sheet {
  readonly #viewport = element("viewport", HTMLElement);
  readonly #sheet = element("sheet", HTMLElement);
  readonly #outline = element("outline", HTMLElement);
  #width = 1;
  #height = 1;
  /** At 1, all of the photo just fits. */
  #zoom = 1;

  show({ width, height }: Photo): void {
    [this.#width, this.#height] = [width, height];
    this.#sheet.style.setProperty("--ratio", String(width / height));
    this.#setZoom(1);
  }

  /** It is measured each time, so no zoom, scroll or turn of the screen can put it out. */
  pixelAt({ clientX, clientY }: Spot): Point {
    const { left, top, width, height } = this.#sheet.getBoundingClientRect();
    return {
      x: Math.floor(((clientX - left) / width) * this.#width),
      y: Math.floor(((clientY - top) / height) * this.#height),
    };
  }

  /** What lay at `from` ends at `to`. By default both are the middle of the view. */
  zoomBy(factor: number, from: Spot = this.#middle(), to: Spot = from): void {
    const before = this.#sheet.getBoundingClientRect();
    const most = Math.max((this.#zoom * MOST_PIXELS_ACROSS * this.#width) / before.width, LEAST_MOST_ZOOM);
    this.#setZoom(Math.min(Math.max(this.#zoom * factor, 1), most));
    const after = this.#sheet.getBoundingClientRect();
    const grown = after.width / before.width;
    this.#viewport.scrollBy(
      Math.round(after.left + (from.clientX - before.left) * grown - to.clientX),
      Math.round(after.top + (from.clientY - before.top) * grown - to.clientY),
    );
  }

  outlineBrush({ x, y }: Point, size: number): void {
    const percent = (part: number, whole: number) => `${(100 * part) / whole}%`;
    Object.assign(this.#outline.style, {
      left: percent(x + 0.5, this.#width),
      top: percent(y + 0.5, this.#height),
      width: percent(size, this.#width),
    });
  }

  revealBrush(): void {
    this.#outline.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  #middle(): Spot {
    const { left, top, width, height } = this.#viewport.getBoundingClientRect();
    return { clientX: left + width / 2, clientY: top + height / 2 };
  }

  #setZoom(zoom: number): void {
    this.#zoom = zoom;
    this.#sheet.style.setProperty("--zoom", String(zoom));
  }
}
