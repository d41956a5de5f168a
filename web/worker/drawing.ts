import type { Picture } from "sfumato";
import { encodePng } from "../shared/png.js";
import type { Core, CoreEvent } from "./core.js";
import type { Job } from "./job.js";
import type { Previewer } from "./preview.js";
import { forVisitors } from "./wording.js";

/** Sees the drawing that the core has begun through to a PNG file. */
export async function finishDrawing(core: Core, previewer: Previewer | null, job: Job): Promise<Picture> {
  const { device, gpu } = core;
  const start = performance.now();
  device.onEstimate = previewer ? (estimate) => previewer(estimate, (picture) => job.preview(picture)) : undefined;
  device.pipelinesUsed.clear();
  gpu.peakBytes = gpu.allocatedBytes;

  let drawn: (Extract<CoreEvent, { type: "picture" }> & { rgb: Uint8Array }) | undefined;
  const dispatchesBeforeStep: number[] = [];
  await core.draw(job, (event, pixels) => {
    if (event.type === "message") job.say(event.message.kind, forVisitors(event.message.text));
    if (event.type === "picture") drawn = { ...event, rgb: pixels.slice() };
    if (event.type !== "progress") return;
    const { phase, fraction, step = 0 } = event.progress;
    if (phase === "sample") dispatchesBeforeStep[step] ??= device.dispatches;
    job.progress(phase === "sample" ? event.progress : { phase, fraction });
  });
  if (!drawn) throw new Error("the core drew no picture");

  const { width, height, seed, parameters, rgb } = drawn;
  const png = await encodePng(width, height, rgb, parameters);
  const [beforeLastStep = 0, afterLastStep = 0] = dispatchesBeforeStep.slice(-2);
  const statistics = {
    seconds: (performance.now() - start) / 1000,
    buildingSeconds: core.buildingSeconds,
    pipelines: device.pipelinesUsed.size,
    dispatchesPerStep: afterLastStep - beforeLastStep,
    gpuBytes: gpu.peakBytes,
    heapBytes: core.heapBytes,
  };
  return { png, width, height, seed, parameters, statistics };
}
