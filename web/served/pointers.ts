// Turns what a mouse, a pen and fingers do into strokes and zooming.

import type { Point } from "./mask.js";
import type { Sheet, Spot } from "./sheet.js";

export interface Brush {
  /** It paints on the way, if it is down. */
  moveTo(point: Point): void;
  /** `erases` overrules the chosen tool. */
  press(erases: boolean): void;
  lift(): void;
  /** Lifts it, and takes the stroke back. */
  abandon(): void;
}

const BUTTONS = { main: 0, wheel: 1, penEraser: 5 };
const WHEEL_PIXELS_TO_DOUBLE = 200;

function between(one: Spot, other: Spot): Spot {
  return { clientX: (one.clientX + other.clientX) / 2, clientY: (one.clientY + other.clientY) / 2 };
}

function distance(one: Spot, other: Spot): number {
  return Math.max(Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY), 1);
}

/** One pointer paints. Two fingers pinch and drag the sheet, and so does a mouse with its wheel. */
export function followPointers(surface: HTMLElement, sheet: Sheet, brush: Brush): void {
  let painting: PointerEvent | undefined;
  /** The latest event of each pointer that moves the sheet. */
  const holding = new Map<number, PointerEvent>();

  const abandon = () => {
    if (painting) brush.abandon();
    painting = undefined;
  };

  surface.addEventListener("pointerdown", (event) => {
    const isFinger = event.pointerType === "touch";
    // A hand that rests beside a pen does nothing, whichever came down first.
    if (isFinger && painting && painting.pointerType !== "touch") return;
    if (isFinger && painting) holding.set(painting.pointerId, painting);
    if (!isFinger) holding.clear();
    abandon();
    if (holding.size > 0 || event.button === BUTTONS.wheel) {
      holding.set(event.pointerId, event);
    } else if (event.button === BUTTONS.main || event.button === BUTTONS.penEraser) {
      painting = event;
      brush.lift();
      brush.moveTo(sheet.pixelAt(event));
      brush.press(event.button === BUTTONS.penEraser);
    } else return;
    surface.setPointerCapture(event.pointerId);
  });

  surface.addEventListener("pointermove", (event) => {
    const before = holding.get(event.pointerId);
    if (before) {
      const other = [...holding.values()].find((each) => each !== before);
      if (!other) sheet.zoomBy(1, before, event);
      else
        sheet.zoomBy(distance(event, other) / distance(before, other), between(before, other), between(event, other));
      holding.set(event.pointerId, event);
    } else if (painting?.pointerId === event.pointerId) {
      painting = event;
      // Pages that are not secure are not given the moves between frames.
      for (const each of [...(event.getCoalescedEvents?.() ?? []), event]) brush.moveTo(sheet.pixelAt(each));
    } else if (!painting && event.pointerType !== "touch") {
      brush.lift();
      brush.moveTo(sheet.pixelAt(event));
    }
  });

  surface.addEventListener("lostpointercapture", ({ pointerId }) => {
    holding.delete(pointerId);
    if (painting?.pointerId !== pointerId) return;
    painting = undefined;
    brush.lift();
  });

  // A trackpad's pinch comes as this too.
  const zoom = (event: WheelEvent) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    sheet.zoomBy(2 ** (-event.deltaY / WHEEL_PIXELS_TO_DOUBLE), event);
  };
  surface.addEventListener("wheel", zoom, { passive: false });
  // A long press would otherwise offer to save the photo.
  surface.addEventListener("contextmenu", (event) => event.preventDefault());
}
