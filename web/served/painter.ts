import { element } from "../page/dom.js";
import { type Mark, Mask, type Point, type Stroke } from "./mask.js";
import { showMask } from "./overlay.js";
import { type Brush, followPointers } from "./pointers.js";
import type { Photo } from "./request.js";
import { Sheet } from "./sheet.js";

const ZOOM_STEP = 1.5;
const SIZE_STEP = 1.25;
const ARROWS: Readonly<Record<string, Point>> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

/** Such as "12%". It never rounds a little to nothing. */
export function formatShare(share: number): string {
  return share > 0 && share < 0.005 ? "under 1%" : `${Math.round(100 * share)}%`;
}

/** The dialog in which a mask is painted over the photo. The mask is its list of marks, so undoing is replaying. */
export class Painter implements Brush {
  readonly overlay = element("overlay", HTMLCanvasElement);
  readonly #dialog = element("painter", HTMLDialogElement);
  readonly #viewport = element("viewport", HTMLElement);
  readonly #eraser = element("eraser", HTMLInputElement);
  readonly #size = element("brush-size", HTMLInputElement);
  readonly #sheet = new Sheet();
  #mask = new Mask(1, 1);
  #marks: readonly Mark[] = [];
  #undone: Mark[] = [];
  /** The one under way. */
  #stroke: Stroke | undefined;
  #place: Point = { x: 0, y: 0 };

  /** `changed` is told how much is painted. */
  constructor(private readonly changed: (share: number) => void) {
    const actions = {
      undo: () => this.#undo(),
      redo: () => this.#redo(),
      invert: () => this.#add("invert"),
      clear: () => this.#add("clear"),
      "zoom-in": () => this.#sheet.zoomBy(ZOOM_STEP),
      "zoom-out": () => this.#sheet.zoomBy(1 / ZOOM_STEP),
      done: () => this.#dialog.close(),
    };
    for (const [id, act] of Object.entries(actions)) element(id, HTMLButtonElement).addEventListener("click", act);
    this.#size.addEventListener("input", () => this.#drawBrush());
    this.#dialog.addEventListener("keydown", (event) => this.#obey(event) && event.preventDefault());
    this.#viewport.addEventListener("blur", () => this.lift());
    followPointers(element("mat", HTMLElement), this.#sheet, this);
  }

  get marks(): readonly Mark[] {
    return this.#marks;
  }

  show(photo: Photo, url: string, marks: readonly Mark[]): void {
    const { width, height } = photo;
    const longest = Math.max(width, height);
    element("sheet-photo", HTMLImageElement).src = url;
    this.#sheet.show(photo);
    this.#size.max = String(Math.ceil(longest / 3));
    this.#size.value = String(Math.ceil(longest / 12));
    this.#place = { x: width >> 1, y: height >> 1 };
    this.#stroke = undefined;
    this.#undone = [];
    this.#mask = new Mask(width, height);
    this.#replay(marks);
    this.#drawBrush();
  }

  open(): void {
    this.#dialog.showModal();
  }

  moveTo(point: Point): void {
    if (point.x === this.#place.x && point.y === this.#place.y) return;
    this.#place = point;
    this.#drawBrush();
    this.#extend();
  }

  press(erases: boolean): void {
    this.#stroke = { erases: erases || this.#eraser.checked, size: this.#size.valueAsNumber, points: [] };
    this.#extend();
  }

  lift(): void {
    if (!this.#stroke) return;
    this.#marks = [...this.#marks, this.#stroke];
    this.#stroke = undefined;
    this.#undone = [];
    this.#report();
  }

  abandon(): void {
    this.#stroke = undefined;
    this.#replay(this.#marks);
  }

  #extend(): void {
    const stroke = this.#stroke;
    if (stroke) showMask(this.overlay, this.#mask, this.#mask.extend(stroke, stroke.points.push(this.#place) - 1));
  }

  #add(mark: Mark): void {
    this.lift();
    this.#undone = [];
    this.#replay([...this.#marks, mark]);
  }

  #undo(): void {
    this.lift();
    this.#undone.push(...this.#marks.slice(-1));
    this.#replay(this.#marks.slice(0, -1));
  }

  #redo(): void {
    this.lift();
    this.#replay([...this.#marks, ...this.#undone.splice(-1)]);
  }

  #replay(marks: readonly Mark[]): void {
    this.#marks = marks;
    this.#mask = new Mask(this.#mask.width, this.#mask.height, marks);
    showMask(this.overlay, this.#mask);
    this.#report();
  }

  /** Returns whether the key meant anything. */
  #obey({ key, ctrlKey, metaKey, altKey, shiftKey, repeat, target }: KeyboardEvent): boolean {
    const onPhoto = target === this.#viewport;
    const letter = key.toLowerCase();
    const arrow = ARROWS[key];
    // Many keyboards need AltGr for a bracket, and that counts as Ctrl and Alt.
    if ((ctrlKey && !altKey) || metaKey) {
      if (letter === "z" && !shiftKey) this.#undo();
      else if (letter === "z" || letter === "y") this.#redo();
      else return false;
    } else if (onPhoto && arrow) this.#step(arrow, shiftKey ? 1 : Math.ceil(this.#size.valueAsNumber / 2));
    else if (onPhoto && (key === " " || key === "Enter")) repeat || this.#toggle();
    else if (letter === "b" || letter === "e") this.#take(letter === "e" ? "eraser" : "brush");
    else if (key === "]") this.#resize(Math.ceil(this.#size.valueAsNumber * SIZE_STEP));
    else if (key === "[") this.#resize(Math.floor(this.#size.valueAsNumber / SIZE_STEP));
    else if (key === "+" || key === "=") this.#zoomOnBrush(ZOOM_STEP);
    else if (key === "-") this.#zoomOnBrush(1 / ZOOM_STEP);
    else return false;
    return true;
  }

  #step(direction: Point, pixels: number): void {
    const within = (value: number, side: number) => Math.min(Math.max(value, 0), side - 1);
    this.moveTo({
      x: within(this.#place.x + direction.x * pixels, this.#mask.width),
      y: within(this.#place.y + direction.y * pixels, this.#mask.height),
    });
    this.#sheet.revealBrush();
    this.#announceBrush();
  }

  #toggle(): void {
    if (this.#stroke) {
      this.lift();
    } else {
      this.press(false);
      this.#announceBrush();
    }
  }

  #take(tool: "brush" | "eraser"): void {
    this.lift();
    element(tool, HTMLInputElement).checked = true;
  }

  #resize(size: number): void {
    this.lift();
    this.#size.value = String(size);
    this.#drawBrush();
  }

  #zoomOnBrush(factor: number): void {
    this.#sheet.zoomBy(factor);
    this.#sheet.revealBrush();
  }

  #drawBrush(): void {
    element("brush-pixels", HTMLElement).textContent = `${this.#size.value} px`;
    this.#sheet.outlineBrush(this.#place, this.#size.valueAsNumber);
  }

  #announceBrush(): void {
    const doing = !this.#stroke ? "Brush up" : this.#stroke.erases ? "Erasing" : "Painting";
    element("painter-status", HTMLElement).textContent = `${doing} at ${this.#place.x}, ${this.#place.y}`;
  }

  #report(): void {
    const { share } = this.#mask;
    element("painter-status", HTMLElement).textContent = `Painted: ${formatShare(share)}`;
    // A button that was truly disabled would lose the keyboard's focus.
    const idle = { undo: this.#marks.length === 0, redo: this.#undone.length === 0, clear: share === 0 };
    for (const [id, isIdle] of Object.entries(idle))
      element(id, HTMLElement).setAttribute("aria-disabled", `${isIdle}`);
    this.changed(share);
  }
}
