// Full-size files in the page, from `make release-check-browser`. SFUMATO_MODELS may name a folder that has them.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { Browser } from "./browser.mjs";
import { Host } from "./host.mjs";
import { buildSite, compareWithCpu, seeded } from "./product.mjs";

const GIB = 2 ** 30;
const fullSize = (name) =>
  process.env.SFUMATO_MODELS ? join(process.env.SFUMATO_MODELS, `${name}.safetensors`) : seeded(name);

const host = await new Host(buildSite("site", fullSize("sd15"))).start();
host.extras["blank.html"] = '<!doctype html><input type="file">';
const browser = await Browser.start();
after(async () => {
  host.stop();
  await browser.stop();
});

// The core takes a result of nothing but zeros for a lost device.
const SKIP_WORK = `
  GPUComputePassEncoder.prototype.dispatchWorkgroups = () => {};
  GPUBuffer.prototype.getMappedRange = function () { return new Float32Array(this.size / 4).fill(0.5).buffer; };`;

/** With no file, it takes the hosted SD 1.5. If `skipsWork`, the GPU is given all but the dispatches. */
async function draw(request, { file, skipsWork = false, ...options }) {
  host.workerPrelude = skipsWork ? SKIP_WORK : "";
  await browser.visit(`${host.url}blank.html`);
  if (file) await browser.type("input", file);
  await browser.run(
    (given, settings) => {
      const drawn = async () => {
        const { createEngine } = await import("./sfumato.js");
        const model = await createEngine(settings).load(document.querySelector("input").files[0] ?? "sd15");
        const notes = [];
        const { png, statistics } = await model.generate(given, { onMessage: ({ text }) => notes.push(text) });
        return { png: new Uint8Array(await png.arrayBuffer()).toBase64(), statistics, notes };
      };
      drawn()
        .catch((error) => ({ error: String(error) }))
        .then((outcome) => Object.assign(window, { outcome }));
    },
    request,
    options,
  );
  const outcome = await browser.within(3600, () => window.outcome);
  assert.equal(outcome.error, undefined);
  console.log(outcome.statistics, outcome.notes);
  return outcome;
}

// This also passes the self-test for the others, which could not pass it.
test("a small step of SD 1.5, from a file and within the default limits, is as on the CPU", async (context) => {
  const request = { prompt: "a lighthouse at dusk", width: 64, height: 32, steps: 1, guidance: 1, seed: 1 };
  const { png, statistics } = await draw(request, { file: fullSize("sd15"), plain: true });
  const { decibels } = compareWithCpu(png, fullSize("sd15"), request);
  context.diagnostic(`${decibels} dB`);
  assert.ok(decibels >= 40);
  assert.ok(statistics.heapBytes < GIB / 2);
});

test("hosted SD 1.5 at 512x512 is built in 2 s, and allocates under 2.5 GiB", async () => {
  const { statistics } = await draw({ prompt: "", steps: 2 }, { skipsWork: true, plain: true, maxMemory: 2.5 * GIB });
  assert.ok(statistics.gpuBytes < 2.5 * GIB);
  assert.ok(statistics.heapBytes < GIB / 2);
  assert.ok(statistics.buildingSeconds < 2);
});

test("SDXL at 1024x1024 is read from a file of over 4 GiB", async () => {
  const file = fullSize("sdxl");
  assert.ok(statSync(file).size > 4 * GIB);
  const { statistics } = await draw(
    { prompt: "", steps: 2 },
    { file, skipsWork: true, plain: true, maxMemory: 4 * GIB },
  );
  assert.ok(statistics.gpuBytes < 4 * GIB);
  assert.ok(statistics.heapBytes < GIB / 2);
});
