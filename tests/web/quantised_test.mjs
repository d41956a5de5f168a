// Quantised weights in the page. q4 keeps some layers at q8, so both are decoded.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { Browser } from "./browser.mjs";
import { Host } from "./host.mjs";
import { measureAgainstCpu, succeed, work } from "./product.mjs";
import { Visitor } from "./visitor.mjs";

const Q4 = ["-m", "demo", "--weights", "q4"];
succeed("bin/sfumato", "build", ...Q4, "--device", "auto", "--target", "webgpu", "-o", "site");
const host = await new Host(join(work, "site")).start();
const browser = await Browser.start();
const visitor = new Visitor(browser);
after(async () => {
  host.stop();
  await browser.stop();
});

const CIRCLE = { prompt: "a red circle on a white background", width: 64, height: 64, steps: 2, seed: 1 };

async function checkDrawsAsTheCpu(context, model, flags = {}) {
  assert.equal(await visitor.draw(CIRCLE), "");
  const picture = await visitor.picture();
  const { decibels } = measureAgainstCpu(picture, model, { ...CIRCLE, ...flags });
  context.diagnostic(`${decibels} dB`);
  assert.ok(decibels >= 50);
  assert.ok(measureAgainstCpu(picture, "demo", CIRCLE).decibels < 50, "nothing was quantised");
}

test("a site ships q4, and draws as the CPU does with it", async (context) => {
  await visitor.arrive(host.url);
  await checkDrawsAsTheCpu(context, "demo", { weights: "q4" });
});

test("a dropped GGUF file draws as on the CPU", async (context) => {
  succeed("bin/sfumato", "convert", ...Q4, "-o", "demo.gguf");
  await browser.drop(join(work, "demo.gguf"));
  assert.equal(await visitor.outcome(), "");
  await checkDrawsAsTheCpu(context, "demo.gguf");
});
