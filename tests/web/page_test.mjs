// The page and the module, in Chromium on its software GPU. That takes a sixth of a second to compile each shader, and
// again for each device, so the tests share one visit for as long as they can, and run in order.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { Browser, KEYS } from "./browser.mjs";
import { Host } from "./host.mjs";
import { attempt, buildSite, compareWithCpu, measureAgainstCpu, seeded, seededLora, work } from "./product.mjs";
import { shardedPackage, stored } from "./stored.mjs";
import { Visitor } from "./visitor.mjs";

const host = await new Host(buildSite("site", "demo", seeded("small-sd2-v"))).start();
const browser = await Browser.start();
const visitor = new Visitor(browser);
after(async () => {
  host.stop();
  await browser.stop();
});

const CIRCLE = { prompt: "a red circle on a white background", steps: 4, sampler: "euler", seed: 1 };
const QUICK = { ...CIRCLE, width: 64, height: 64, steps: 1, schedule: "trailing" };
const SHARD = "model-2/weights.safetensors.000.bin";
const shardRequests = () => host.requests.filter(({ path }) => path === SHARD);

// Lets a test watch the worker's GPU, and make it misbehave.
host.workerPrelude = readFileSync(new URL("gpu_spy.js", import.meta.url));
const spy = (order = {}, where = browser) =>
  where.run((message) => {
    const channel = new BroadcastChannel("gpu-spy");
    channel.postMessage(message);
    return new Promise((resolve) => {
      channel.onmessage = ({ data }) => resolve(data);
    }).finally(() => channel.close());
  }, order);

test("the self-test runs first, and nothing is downloaded unasked", async () => {
  await visitor.arrive(host.url);
  assert.match(await browser.text("#device"), /swiftshader.*software.*subgroups/i);
  assert.match(await visitor.log(), /passed its self-test/);
  assert.match(await browser.text("#generate"), /^Download \d+\.\d MiB and generate$/);
  assert.deepEqual(
    host.requests.filter(({ path }) => path.endsWith(".bin")),
    [],
  );
  await visitor.photograph("arrived");
});

const nativeSamplers = () =>
  /Choose from (.*)\./.exec(attempt("bin/sfumato", "generate", "-m", "demo", "-p", "", "--sampler", "x").stderr)[1];

test("the page offers the command line's samplers", async () => {
  const offered = await browser.run(() => [...document.querySelector("#sampler")].slice(1).map(({ value }) => value));
  assert.equal(offered.join(", "), nativeSamplers());
});

test("the demo model draws the right shape, as the CPU does", async (context) => {
  assert.equal(await visitor.draw(CIRCLE), "");

  const { shows, decibels } = compareWithCpu(await visitor.picture(), "demo", CIRCLE);
  context.diagnostic(`${decibels} dB; ${(await visitor.log()).split("\n").at(-1)}`);
  assert.equal(shows, CIRCLE.prompt);
  assert.ok(decibels >= 40);
  assert.deepEqual(await browser.errors(), []);
});

async function checkRedOnWhite(someone) {
  const rows = await someone.preview();
  for (const pixel of rows.slice(7, 9).flatMap((row) => row.slice(7, 9))) {
    assert.ok(pixel[0] > 1.5 * Math.max(pixel[1], pixel[2]), `${pixel} is not red`);
  }
  for (const pixel of [...rows[0], ...rows.flatMap((row) => [row[0], row[15]])]) {
    assert.ok(Math.min(...pixel) > 170, `${pixel} is not white`);
  }
}

test("the last preview has the picture's colours", () => checkRedOnWhite(visitor));

test("any text gives the CPU's picture and parameters", async () => {
  const request = {
    ...QUICK,
    prompt: "A BLUE İ cafe\u0301 ΟΔΟΣ 灯台 🦊²\u00a0<b>star",
    negativePrompt: 'ß, "x"',
    steps: 2,
  };
  assert.equal(await visitor.draw({ ...request, sampler: "ddim", guidance: 2.5 }), "");
  const { decibels } = compareWithCpu(await visitor.picture(), "demo", { ...request, sampler: "ddim", guidance: 2.5 });
  assert.ok(decibels >= 40, `${decibels} dB`);
});

test("the gallery brings a picture and its settings back", async () => {
  await browser.click("#gallery li:last-child button");
  await browser.click("#reuse");
  const form = await browser.run(() => ["prompt", "seed", "sampler"].map((id) => document.getElementById(id).value));
  assert.deepEqual(form, [CIRCLE.prompt, "1", "euler"]);
  assert.equal(await browser.run(() => document.querySelector("#download").download), "sfumato-1.png");
  await visitor.photograph("gallery");
});

test("the keyboard starts and cancels a drawing, and the model draws on", async () => {
  await visitor.fill({ ...CIRCLE, steps: 500 });
  await browser.click("#prompt");
  await browser.press(KEYS.control, KEYS.enter);
  await visitor.sees(/Step \d+ of 500 · [\d.]+ (it\/s|s\/it)/);
  await browser.within(10, () => document.querySelector("#stage").dataset.shows === "preview");
  await visitor.photograph("drawing");
  await browser.press(KEYS.escape);
  await browser.within(2, () => document.querySelector("#generate").innerText === "Generate");
  assert.equal(await visitor.pictures(), 2);
  assert.equal(await visitor.draw(QUICK), "");
  assert.equal(await visitor.pictures(), 3);
});

test("a bad request or file gets a plain message, and costs the model nothing", async () => {
  const before = await spy({ forget: true });
  assert.equal(
    await visitor.draw({ ...QUICK, width: 9000 }),
    "Width 9000 is out of range. Give a value from 1 to 8192.",
  );
  writeFileSync(join(work, "model.safetensors"), "<!DOCTYPE html><p>Please log in");
  await browser.drop(join(work, "model.safetensors"));
  assert.match(await visitor.outcome(), /^model\.safetensors is an HTML page/);
  await visitor.photograph("wrong-file");
  writeFileSync(join(work, "cut.safetensors"), readFileSync(seeded("small-sd2-v")).subarray(0, 1 << 20));
  await browser.type("#file", join(work, "cut.safetensors"));
  assert.match(await visitor.outcome(), /^cut\.safetensors .*[Dd]ownload/);
  assert.deepEqual(await spy(), before);
  assert.equal(await visitor.draw(QUICK), "");
});

/** What tuning found: its records, and the shaders that only the winners use. */
const tuned = {};

async function shadersOf(request) {
  await spy({ forget: true });
  assert.equal(await visitor.draw(request), "");
  return (await spy()).shaders;
}

test("tuning shows its gain, is stopped, and later pictures use its winners", async (context) => {
  const usual = await shadersOf(QUICK);
  // So that there is something to find, whatever the machine.
  await spy({ slow: usual });
  await browser.click("#tune");
  await visitor.sees(/Timing kernel \d+ of \d+/);
  await visitor.sees(/^(?!1\.00)\d+\.\d\d× so far · \d+ tried/);
  await visitor.photograph("tuning");
  await browser.click("#tune");
  assert.equal(await visitor.outcome(), "");
  await spy({ slow: [] });
  assert.match(await browser.text("#tuning-note"), /^Tuned kernels run [\d.]+× as fast/);
  assert.match(await visitor.log(), /→ .* all \d+ kernels/);

  tuned.records = await visitor.exported();
  const records = tuned.records.trimEnd().split("\n").map(JSON.parse);
  context.diagnostic(JSON.stringify(records.at(-1)));
  assert.ok(records.every(({ version, target }) => version === 1 && target === "webgpu"));
  assert.ok(records.some(({ outcome }) => outcome === "kept"));
  assert.ok(records.every(({ outcome }) => ["default", "kept", "slower"].includes(outcome)));

  tuned.shaders = (await shadersOf(QUICK)).filter((shader) => !usual.includes(shader));
  assert.notDeepEqual(tuned.shaders, []);
  assert.ok(compareWithCpu(await visitor.picture(), "demo", QUICK).decibels >= 40);
  await visitor.photograph("tuned");

  await browser.click("#forget");
  await visitor.outcome();
  assert.deepEqual(await shadersOf(QUICK), usual);
});

test("a shard that never comes right is refused, and the others are kept", async () => {
  host.interfere = ({ path, bytes, response }) => path === SHARD && response.end(Buffer.from(bytes).fill(7, 99, 100));
  await visitor.choose("small-sd2-v");
  assert.match(await visitor.draw(QUICK), /000\.bin could not be downloaded: it does not match its checksum/);
  assert.equal(shardRequests().length, 4);
  assert.match(await browser.text("#model-note"), /^SD 2\.x · .* · \d+% stored$/);
  await visitor.photograph("failed-shard");
});

test("full storage gets a plain message", async () => {
  host.interfere = () => false;
  const { origin } = new URL(host.url);
  await browser.devtools("Storage.overrideQuotaForOrigin", { origin, quotaSize: 20 * 2 ** 20 });
  assert.match(await visitor.draw(QUICK), /^The browser has no room left for this model/);
  await visitor.photograph("full-storage");
  await browser.devtools("Storage.overrideQuotaForOrigin", { origin });
});

test("a shard that is dropped is resumed, and switching frees the old model", async () => {
  const answers = [
    (response, bytes) => response.writeHead(200, { "Content-Length": bytes.length }).write(bytes.subarray(0, 5e6)),
    (response) => response.writeHead(503).end(),
  ];
  let dropped;
  host.interfere = ({ path, bytes, response }) => {
    if (path !== SHARD || answers.length === 0) return false;
    dropped ??= response;
    answers.shift()(response, bytes);
    return true;
  };
  host.requests = [];
  assert.ok((await spy()).bytes > 8e6);
  // It is refused once the model has opened, which spares the compiling.
  await visitor.fill({ ...QUICK, steps: 1001 });
  await browser.click("#generate");
  await browser.until(() => document.querySelector("#bar").value > 0.4);
  await visitor.photograph("downloading");
  dropped.destroy();
  assert.match(await visitor.outcome(), /^Steps 1001 is out of range/);
  assert.deepEqual(
    host.requests,
    [undefined, "bytes=5000000-", "bytes=5000000-"].map((range) => ({ path: SHARD, range })),
  );
  assert.match(await browser.text("#model-note"), /stored here$/);
  assert.equal((await spy()).bytes, 0);
});

test("a model is removed from the page", async () => {
  await browser.click("#remove");
  assert.equal(await visitor.outcome(), "");
  assert.match(await browser.text("#model-note"), /not downloaded$/);
  const count = await browser.run(
    async () => (await (await caches.open(`sfumato-models-1 ${location}`)).keys()).length,
  );
  assert.equal(count, 2);
});

const FOX = { prompt: "a (fox:1.2)", width: 24, height: 40, steps: 2, guidance: 1, seed: 7, sampler: "dpm++2m-sde" };

test("a dropped file draws as on the CPU, and nothing is sent", async (context) => {
  host.requests = [];
  await browser.drop(seeded("small-sdxl"), ["dragEnter", "dragOver"]);
  await visitor.photograph("dragging");
  await browser.drop(seeded("small-sdxl"));
  assert.equal(await visitor.outcome(), "");
  assert.match(await browser.text("#model-note"), /^SDXL · .* read from your disk$/);
  assert.equal(await visitor.draw(FOX), "");
  const { decibels } = compareWithCpu(await visitor.picture(), seeded("small-sdxl"), FOX);
  context.diagnostic(`${decibels} dB`);
  assert.ok(decibels >= 40);
  assert.deepEqual(host.requests, []);
});

test("a dropped LoRA draws as on the CPU with no new shader, and removing it restores the picture", async (context) => {
  const plain = await visitor.picture();
  const shaders = await shadersOf(FOX);
  const lora = seededLora("small-sdxl");
  await browser.drop(lora);
  assert.equal(await visitor.outcome(), "");
  await browser.type("#loras input", `${KEYS.backspace}0.6`);
  assert.deepEqual(await shadersOf(FOX), shaders);
  assert.match(await visitor.log(), /\dsmall-sdxl-lora\.safetensors at 0\.6: .* (\d+) of \1 tensors matched/);
  const withLora = { ...FOX, lora: `${lora}:0.6` };
  const { decibels } = compareWithCpu(await visitor.picture(), seeded("small-sdxl"), withLora);
  context.diagnostic(`${decibels} dB`);
  assert.ok(decibels >= 40);
  assert.ok(measureAgainstCpu(plain, seeded("small-sdxl"), withLora).decibels < 30);
  await visitor.photograph("lora");

  await browser.click("#loras button");
  const { bytes } = await spy();
  await browser.drop(seededLora("small-sd1"));
  await visitor.outcome();
  assert.match(await visitor.draw(FOX), /^small-sd1-lora\.safetensors /);
  context.diagnostic(await browser.text("#notice-text"));
  assert.equal((await spy()).bytes, bytes);
  await browser.click("#loras button");
  assert.equal(await visitor.draw(FOX), "");
  assert.equal(await visitor.picture(), plain);
});

test("a lost device gets a plain message", async () => {
  await visitor.choose("demo");
  await visitor.fill({ ...CIRCLE, steps: 500 });
  await browser.click("#generate");
  await visitor.sees(/Step/);
  await spy({ lose: true });
  assert.match(await visitor.outcome(), /^The GPU stopped responding/);
  await visitor.photograph("lost-device");
});

test("after that, a GPU that runs out of memory draws the same picture within less", async () => {
  await spy({ mostBytes: 9e6 });
  assert.match(await visitor.draw(QUICK), /^The GPU ran out of memory\. Trying again within/);
  assert.match(await visitor.log(), /each part of the model is loaded only while it runs/);
  assert.ok(compareWithCpu(await visitor.picture(), "demo", QUICK).decibels >= 40);
  assert.match(await visitor.draw({ ...QUICK, width: 2048, height: 2048 }), /^Drawing 2048x2048 .* needs at least/);
  assert.equal(await browser.text("#notice-title"), "Not enough GPU memory");
  await visitor.photograph("no-memory");
});

test("tuning goes on from stored records, and skips a candidate that does not compile", async () => {
  const defaults = tuned.records.split("\n").filter((line) => line.includes('"default"'));
  const earlier = `${defaults.join("\n")}\n{"version": 1, "op": "cut sh`;
  await browser.run(async (lines) => {
    await (await caches.open(`sfumato-tuning-1 ${location}`)).put(".stored/records.jsonl", new Response(lines));
    document.querySelector("#budget").selectedOptions[0].value = 5;
  }, earlier);
  await visitor.fill(QUICK);
  await spy({ mostBytes: 1e12, spoilsShader: true });
  await browser.click("#tune");
  assert.equal(await visitor.outcome(), "");
  assert.match(await visitor.log(), /damaged or out of date: 1\..*A candidate failed, and is skipped/s);
  const records = await visitor.exported();
  assert.ok(records.startsWith(`${earlier}\n`));
  const outcomes = records
    .slice(earlier.length)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).outcome);
  assert.equal(outcomes.filter((outcome) => outcome === "failed").length, 1);
  assert.ok(!outcomes.includes("default"));
  await browser.click("#forget");
  await visitor.outcome();
});

test("a second visit works offline, within WebGPU's default limits", async (context) => {
  await browser.run(() => navigator.serviceWorker.ready.then(() => true));
  // The site is built again, now with the records that the page exported, and the visitor has none of their own.
  mkdirSync(join(work, "cache/tuning"));
  writeFileSync(join(work, "cache/tuning/exported.jsonl"), tuned.records);
  host.folder = buildSite("tuned-site", "demo");
  rmSync(join(work, "cache/tuning"), { recursive: true });
  await visitor.arrive(host.url);
  await visitor.draw({ ...QUICK, steps: 1001 });
  host.stop();
  context.after(() => host.start());
  await visitor.arrive(host.url);
  assert.doesNotMatch(await visitor.log(), /self-test/);
  await browser.click("form summary");
  await browser.click("#plain");
  assert.equal(await visitor.draw(QUICK), "");
  assert.doesNotMatch(await browser.text("#device"), /subgroups/);
  assert.equal((await spy()).limit, 128 * 2 ** 20);
  assert.ok(compareWithCpu(await visitor.picture(), "demo", QUICK).decibels >= 40);
});

test("the records that a site was built with are followed", async () => {
  assert.equal(await browser.text("#export"), "");
  const { shaders } = await spy();
  assert.ok(tuned.shaders.every((shader) => shaders.includes(shader)));
});

test("the module refuses what it should, and the example runs until it is stopped", async () => {
  host.extras["example.html"] = readFileSync(new URL("../../web/example.html", import.meta.url));
  await browser.visit(`${host.url}example.html`);
  await browser.run(() => addEventListener("error", ({ error }) => Object.assign(window, { ended: error.name })));
  await browser.until(() => document.querySelector("progress").value > 0);
  await browser.click("button");
  assert.equal(await browser.within(2, () => window.ended), "AbortError");

  const failures = await browser.run(async () => {
    const { createEngine } = await import("./sfumato.js");
    const engine = createEngine();
    const [old, model] = [await engine.load("demo"), await engine.load("demo")];
    const calls = [
      engine.load("other"),
      old.generate({ prompt: "" }),
      model.generate({}),
      ...[
        { step: 2 },
        { steps: 1.5 },
        { width: "8" },
        { guidance: Number.NaN },
        { seed: -2 },
        { sampler: "x" },
        { loras: ["style"] },
      ].map((setting) => model.generate({ prompt: "\ud800", ...setting })),
      model.generate({ prompt: "" }, { signal: AbortSignal.abort("no") }),
    ];
    const outcomes = await Promise.allSettled(calls);
    engine.close();
    return outcomes.map(({ reason }) => (reason.kind ? `${reason.kind}: ${reason.message}` : reason));
  });
  assert.deepEqual(failures, [
    'input: This site has no model called "other". It has: demo.',
    "input: This model was replaced or removed. Load it again.",
    "input: A request needs a prompt, as a string.",
    'input: "step" is not a setting that Sfumato has. sfumato.d.ts lists them.',
    "input: Steps 1.5 is not a whole number.",
    "input: Width must be a number.",
    "input: Guidance must be a number.",
    "input: Seed -2 is negative. Give 0 or more, or leave it out for a random one.",
    `input: Sampler 'x' is not one that Sfumato has. Choose from ${nativeSamplers()}.`,
    "input: loras must be an array of objects, each with a File as its file.",
    "no",
  ]);
});

test("a site and storage of format 1 are read, and a later site is refused", async () => {
  host.extras["old/sfumato-site.json"] = stored("site-1.json");
  host.extras["later/sfumato-site.json"] = '{"version": 2}';
  const files = Object.entries({ ...shardedPackage(), "records-1.jsonl": stored("records-1.jsonl") });
  const [models, family, records, later] = await browser.run(
    async (storage, contents) => {
      const site = new URL("old/", location).href;
      for (const [name, entries] of Object.entries(storage)) {
        const cache = await caches.open(name.replace("SITE", site));
        for (const [url, file] of Object.entries(entries)) {
          await cache.put(url.replace("SITE", site), new Response(Uint8Array.fromBase64(contents[file])));
        }
      }
      const { createEngine } = await import("./sfumato.js");
      const old = createEngine({ site });
      const refusal = await createEngine({ site: "later" }).models().catch(String);
      return [await old.models(), (await old.load("tiny")).family, await old.tuningRecords(), refusal];
    },
    JSON.parse(stored("storage-1.json")),
    Object.fromEntries(files.map(([name, bytes]) => [name, bytes.toString("base64")])),
  );
  assert.deepEqual(models, [
    { name: "tiny", family: "sd1", bytes: 495573, storedBytes: 495573 },
    { name: "second", family: "sdxl", bytes: 4000, storedBytes: 0 },
  ]);
  assert.equal(family, "sd1");
  assert.equal(records, String(stored("records-1.jsonl")));
  assert.match(later, /from a later Sfumato/);
});

test("taken for a real GPU, it has other schedules, previews on a canvas, and no step reads back", async () => {
  host.workerPrelude += 'Object.defineProperty(GPUAdapterInfo.prototype, "isFallbackAdapter", { value: false })';
  const painter = await Browser.start({ canvas: true });
  try {
    const other = new Visitor(painter);
    await other.arrive(host.url);
    const before = await spy({}, painter);
    assert.equal(await other.draw(CIRCLE), "");
    // The palette's chart, both prompts' contexts, the final latent and the picture.
    assert.equal((await spy({}, painter)).reads - before.reads, 5);
    await checkRedOnWhite(other);
    assert.ok(compareWithCpu(await other.picture(), "demo", CIRCLE).decibels >= 40);
  } finally {
    await painter.stop();
  }
});

test("without WebGPU the page says so, and still lists the models", async () => {
  const plain = await Browser.start({ webgpu: false });
  try {
    const other = new Visitor(plain);
    host.workerPrelude = "";
    host.requests = [];
    await other.arrive(host.url);
    assert.equal(await plain.text("#notice-title"), "WebGPU is not available");
    assert.match(await plain.text("#model-note"), /not downloaded$/);
    assert.match(await other.draw(QUICK), /^This browser offers no GPU to WebGPU/);
    assert.deepEqual(
      host.requests.filter(({ path }) => path.endsWith(".bin")),
      [],
    );
    await other.photograph("no-webgpu");
  } finally {
    await plain.stop();
  }
});
