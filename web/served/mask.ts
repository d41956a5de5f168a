// A mask with a byte for each pixel of the photo. It is not drawn on a canvas, which would smooth its edges, differ
// between browsers, and in some add noise to what is read back.

/** A pixel of the photo, or one outside it. */
export interface Point {
  readonly x: number;
  readonly y: number;
}

/** It covers each pixel that is within half of `size` from the line through its points. */
export interface Stroke {
  readonly erases: boolean;
  readonly size: number;
  readonly points: Point[];
}

export type Mark = Stroke | "clear" | "invert";

/** Rows from `top` up to `bottom`, and columns likewise. */
export type Area = Readonly<Record<"left" | "top" | "right" | "bottom", number>>;

const PAINTED = 255;

/** Where the row `y` crosses the outline of a thick line with round ends. It is convex, so all between is inside. */
function crossings(from: Point, to: Point, radius: number, y: number): number[] {
  const found = [from, to].flatMap((end) => {
    const half = Math.sqrt(radius ** 2 - (y - end.y) ** 2);
    return Number.isNaN(half) ? [] : [end.x - half, end.x + half];
  });
  const [across, down] = [to.x - from.x, to.y - from.y];
  const outwards = radius / Math.hypot(across, down);
  for (const side of down === 0 ? [] : [-outwards, outwards]) {
    const along = (y - from.y - side * across) / down;
    if (along >= 0 && along <= 1) found.push(from.x - side * down + along * across);
  }
  return found;
}

export class Mask {
  /** White is repainted. */
  readonly pixels: Uint8Array;

  constructor(
    readonly width: number,
    readonly height: number,
    marks: readonly Mark[] = [],
  ) {
    this.pixels = new Uint8Array(width * height);
    for (const mark of marks.slice(marks.lastIndexOf("clear") + 1)) this.#apply(mark);
  }

  /** How much is painted, from 0 to 1. */
  get share(): number {
    let sum = 0;
    for (let at = 0; at < this.pixels.length; ++at) sum += this.pixels[at] as number;
    return sum / PAINTED / this.pixels.length;
  }

  /** Draws the stroke's line to its point number `index`, and returns what that may have changed. */
  extend({ erases, size, points }: Stroke, index: number): Area {
    const to = points[index] as Point;
    const from = points[index - 1] ?? to;
    const radius = size / 2;
    const area = {
      left: Math.max(Math.ceil(Math.min(from.x, to.x) - radius), 0),
      top: Math.max(Math.ceil(Math.min(from.y, to.y) - radius), 0),
      right: Math.min(Math.floor(Math.max(from.x, to.x) + radius) + 1, this.width),
      bottom: Math.min(Math.floor(Math.max(from.y, to.y) + radius) + 1, this.height),
    };
    for (let y = area.top; y < area.bottom; ++y) {
      const edges = crossings(from, to, radius, y);
      const first = Math.max(Math.ceil(Math.min(...edges)), area.left);
      const end = Math.min(Math.floor(Math.max(...edges)) + 1, area.right);
      if (first < end) this.pixels.fill(erases ? 0 : PAINTED, y * this.width + first, y * this.width + end);
    }
    return area;
  }

  #apply(mark: Mark): void {
    if (typeof mark !== "string") for (const index of mark.points.keys()) this.extend(mark, index);
    if (mark === "invert") for (let at = 0; at < this.pixels.length; ++at) this.pixels[at] ^= PAINTED;
  }
}
