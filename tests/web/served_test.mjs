// The page of `sfumato serve`, in Chromium without WebGPU. The tests share one server, and each has a visit of its own.

import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Browser, KEYS } from "./browser.mjs";
import { measureAgainstCpu, seeded, seededLora, succeed, work } from "./product.mjs";
import { Server } from "./server.mjs";
import { Visitor } from "./visitor.mjs";

const MARKUP = "<img src=x onerror=alert(1)> & \"'";
const IDENTICAL = 99;
const CIRCLE = { prompt: "a red circle on a white background", steps: 4, sampler: "euler", seed: 1 };
const QUICK = { ...CIRCLE, width: 64, height: 64, steps: 2 };
/** It would take minutes, and is always cancelled. */
const ENDLESS = { prompt: CIRCLE.prompt, width: 512, height: 512, steps: 150 };

function place(path, from) {
  const to = join(work, path);
  mkdirSync(dirname(to), { recursive: true });
  copyFileSync(from, to);
  return to;
}

const OTHER_MODEL = `${MARKUP}.safetensors`;
const otherModel = place(`models/${OTHER_MODEL}`, seeded("small-sd1"));
const lora = place("loras/styles/ink & wash.safetensors", seededLora("small-sd1"));
place(`loras/${MARKUP}.safetensors`, lora);
writeFileSync(join(work, "models/broken.safetensors"), "<!DOCTYPE html><p>Please log in");
// Neither square nor a multiple of 8.
const PHOTO = { path: join(work, "photo.png"), width: 150, height: 122 };
succeed(
  "bin/sfumato",
  "generate",
  "-m",
  "demo",
  "-p",
  "a blue square on a white background",
  "--seed",
  2,
  "--steps",
  4,
  "-W",
  PHOTO.width,
  "-H",
  PHOTO.height,
  "-o",
  PHOTO.path,
);

const server = await new Server(
  "sésame",
  "-m",
  "demo",
  "--models-dir",
  "models",
  "--lora-dir",
  "loras",
  "--max-queue",
  1,
).start();
const browser = await Browser.start({ webgpu: false }).catch(async (error) => {
  await server.stop();
  throw error;
});
const visitor = new Visitor(browser);
after(() => Promise.all([server.stop(), browser.stop()]));

const isOpen = (dialog) => browser.until((css) => document.querySelector(css).open, dialog);
const says = (selector, words) =>
  browser.until((css, text) => document.querySelector(css).innerText.includes(text), selector, words);
/** The bodies of the requests for pictures in this visit. */
const sent = () => browser.run(() => Promise.all(window.sent.map(async (body) => JSON.parse(await body.text()))));

/** A fresh page, in a tab that has `key`. */
async function visit(key) {
  await browser.visit(`${server.url}page.css`);
  await browser.run((given) => sessionStorage.setItem("sfumato-api-key", given), key);
  await browser.visit(server.url);
  await browser.run(() => {
    const real = fetch;
    window.sent = [];
    window.fetch = (url, options) => {
      if (/2img$/.test(url)) window.sent.push(options.body);
      return real(url, options);
    };
  });
}

async function arrive() {
  await visit(server.key);
  await says("#model-note", "SD 1.x");
  await visitor.outcome();
  await browser.errors();
}

async function openPhoto(path = PHOTO.path) {
  await browser.type("#photo-file", path);
  await browser.until(() => !document.querySelector("#photo-reading").textContent);
}

async function arriveAtPainter() {
  await arrive();
  await openPhoto();
  await browser.click("#paint");
}

async function checkIsCommandLines(model, flags) {
  const result = measureAgainstCpu(await visitor.picture(), model, flags);
  assert.equal(result.decibels, IDENTICAL);
  return result;
}

/** Each pixel of a PNG in base 64, as 0xRRGGBB. */
function pixelsOf(png) {
  return browser.run(async (encoded) => {
    const image = await createImageBitmap(new Blob([Uint8Array.fromBase64(encoded)]));
    const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
    context.drawImage(image, 0, 0);
    const bytes = new DataView(context.getImageData(0, 0, image.width, image.height).data.buffer);
    return Array.from({ length: image.width * image.height }, (_, at) => bytes.getUint32(4 * at) >>> 8);
  }, png);
}

/** Where the middles of these pixels of the photo are in the window. */
async function onScreen(path) {
  const { left, top, width } = await browser.run(() => document.querySelector("#sheet").getBoundingClientRect());
  const scale = width / PHOTO.width;
  return path.map(([x, y]) => ({ x: Math.round(left + (x + 0.5) * scale), y: Math.round(top + (y + 0.5) * scale) }));
}

/** For each pixel of the photo, whether a brush of this size covers it on its way. */
function covered(path, size) {
  const isNear = (x, y, [fromX, fromY], [toX, toY]) => {
    const [across, down] = [toX - fromX, toY - fromY];
    const along = Math.min(Math.max(((x - fromX) * across + (y - fromY) * down) / (across ** 2 + down ** 2), 0), 1);
    return Math.hypot(x - fromX - along * across, y - fromY - along * down) <= size / 2;
  };
  return Array.from({ length: PHOTO.width * PHOTO.height }, (_, at) =>
    path.slice(1).some((to, index) => isNear(at % PHOTO.width, Math.floor(at / PHOTO.width), path[index], to)),
  );
}

const BRUSH = 13;
const ZIGZAG = [
  [50, 40],
  [100, 52],
  [55, 66],
  [98, 83],
];
const BAR = [
  [75, 20],
  [75, 100],
];

/** Closes the painter and draws. The mask that was sent must be white just where `expected` is true. */
async function checkMask(expected, request = QUICK) {
  await browser.click("#done");
  assert.equal(await visitor.draw(request), "");
  const { mask } = (await sent()).at(-1);
  const wrong = (await pixelsOf(mask)).filter((colour, at) => colour !== (expected[at] ? 0xffffff : 0));
  assert.equal(wrong.length, 0);
  writeFileSync(join(work, "mask.png"), mask, "base64");
}

test("the key is asked for until it is right, and is kept for the tab", async () => {
  await visit("");
  await isOpen("#key-dialog");
  await visitor.photograph("served-key");
  await browser.click("#key-cancel");
  await says("#generate", "Connect");
  assert.equal(await browser.text("#notice-title"), "This server needs an API key");
  assert.equal(await browser.text("#device"), "Not connected");

  await browser.click("#generate");
  await isOpen("#key-dialog");
  await browser.type("#key", `wrong${KEYS.enter}`);
  await says("#key-dialog", "did not accept that key");
  await browser.type("#key", `${server.key}${KEYS.enter}`);
  await says("#model-note", "SD 1.x");
  assert.equal(await visitor.outcome(), "");

  await browser.visit(server.url);
  await says("#model-note", "SD 1.x");
  await visitor.photograph("served-arrived");
});

test("text to image gives the command line's picture and parameters", async () => {
  await arrive();
  assert.equal(await visitor.draw(CIRCLE), "");
  const { shows, parameters } = await checkIsCommandLines("demo", CIRCLE);
  assert.equal(shows, CIRCLE.prompt);
  assert.equal(parameters[0], parameters[1]);

  const everything = {
    ...QUICK,
    height: 43,
    negativePrompt: "blue",
    guidance: 2.5,
    sampler: "dpm++2m",
    schedule: "exponential",
    clipSkip: 2,
  };
  for (const request of [everything, { prompt: "a star", width: 32, height: 32, seed: 2 ** 32 - 1 }]) {
    assert.equal(await visitor.draw(request), "");
    await checkIsCommandLines("demo", request);
  }
  assert.deepEqual(await browser.errors(), []);
});

test("a random seed is shown, and brings its picture back", async () => {
  await arrive();
  assert.equal(await visitor.draw({ ...QUICK, seed: "" }), "");
  const first = await visitor.picture();
  await browser.click("#reuse");
  await browser.click("#generate");
  assert.equal(await visitor.outcome(), "");
  assert.match(await browser.text("#facts"), new RegExp(`^64 × 64 · seed ${(await sent())[1].seed} · `));
  assert.equal(await visitor.picture(), first);
});

test("image to image gives the command line's picture, from a dropped file or from the last picture", async () => {
  await arrive();
  await browser.drop(PHOTO.path);
  await says("#photo-facts", "150 × 122");
  await browser.type("#strength", KEYS.right.repeat(5));
  assert.equal(await visitor.draw({ ...CIRCLE, steps: 5 }), "");
  await checkIsCommandLines("demo", { ...CIRCLE, steps: 5, "init-image": PHOTO.path, strength: 0.8 });

  writeFileSync(join(work, "first.png"), await visitor.picture(), "base64");
  await browser.click("#continue");
  await says("#photo-name", "sfumato-1.png");
  const narrower = { ...CIRCLE, width: 64 };
  assert.equal(await visitor.draw(narrower), "");
  await checkIsCommandLines("demo", { ...narrower, "init-image": "first.png", strength: 0.8 });

  await browser.click("#remove-photo");
  assert.equal(await visitor.draw(QUICK), "");
  await checkIsCommandLines("demo", QUICK);
  assert.deepEqual(await browser.errors(), []);
});

test("a painted mask changes only what is painted, as on the command line", async () => {
  await arriveAtPainter();
  await browser.drag("mouse", await onScreen(ZIGZAG));
  await visitor.photograph("served-painter");
  const painted = covered(ZIGZAG, BRUSH);
  await checkMask(painted, CIRCLE);
  await visitor.photograph("served-inpainted");

  const [before, after] = [await pixelsOf(readFileSync(PHOTO.path, "base64")), await pixelsOf(await visitor.picture())];
  const changed = painted.filter((_, at) => before[at] !== after[at]);
  assert.ok(changed.every(Boolean));
  assert.ok(changed.length > 0.9 * painted.filter(Boolean).length);
  const flags = { "init-image": PHOTO.path, mask: "mask.png" };
  await checkIsCommandLines("demo", { ...CIRCLE, ...flags });

  await browser.type("#maskBlur", "2.5");
  await browser.click("#onlyMasked");
  assert.equal(await visitor.draw(QUICK), "");
  await checkIsCommandLines("demo", { ...QUICK, ...flags, "mask-blur": 2.5, "only-masked": true });
  assert.deepEqual(await browser.errors(), []);
});

test("the painter erases, inverts, undoes and clears, at any zoom", async () => {
  await arriveAtPainter();
  const [zigzag, bar] = [covered(ZIGZAG, BRUSH), covered(BAR, BRUSH)];
  await browser.click("#zoom-in");
  await browser.drag("pen", await onScreen(ZIGZAG));
  await browser.click("#zoom-out");
  await browser.press("e");
  await browser.drag("mouse", await onScreen(BAR));
  for (const button of ["#invert", "#clear", "#undo", "#undo", "#redo"]) await browser.click(button);
  const expected = zigzag.map((isPainted, at) => !(isPainted && !bar[at]));
  await checkMask(expected, CIRCLE);

  await browser.click("#paint");
  await browser.click("#clear");
  await browser.press(KEYS.escape);
  assert.equal(await visitor.draw(CIRCLE), "");
  assert.equal((await sent()).at(-1).mask, undefined);

  await browser.click("#gallery li:last-child button");
  await browser.click("#reuse");
  await browser.click("#paint");
  await checkMask(expected, CIRCLE);
});

test("a finger and the keyboard paint, and two fingers only zoom", async () => {
  await arriveAtPainter();
  for (const keys of [["]"], [" "], [KEYS.right], [KEYS.shift, KEYS.down], [" "], ["["]]) await browser.press(...keys);
  await browser.drag("touch", await onScreen(BAR));
  const width = () => browser.run(() => document.querySelector("#sheet").offsetWidth);
  const before = await width();
  await browser.drag(
    "touch",
    await onScreen([
      [60, 30],
      [45, 30],
    ]),
    await onScreen([
      [90, 30],
      [105, 30],
    ]),
  );
  assert.ok((await width()) > 1.5 * before);
  const [typed, bar] = [
    covered(
      [
        [75, 61],
        [84, 61],
        [84, 62],
      ],
      17,
    ),
    covered(BAR, BRUSH),
  ];
  await checkMask(
    typed.map((isPainted, at) => isPainted || bar[at]),
    CIRCLE,
  );
});

test("another model and a LoRA give the command line's pictures", async () => {
  await arrive();
  assert.deepEqual((await visitor.options("#model")).sort(), [OTHER_MODEL, "broken.safetensors", "demo"]);
  await visitor.choose(OTHER_MODEL);
  const fox = { prompt: "a fox", width: 24, height: 40, steps: 2, seed: 7 };
  assert.equal(await visitor.draw(fox), "");
  await checkIsCommandLines(otherModel, fox);
  const plain = await visitor.picture();

  await visitor.select("#lora-choice", "ink & wash");
  await browser.click("#lora-add");
  await browser.type("#loras input", `${KEYS.backspace}0.6`);
  assert.equal(await visitor.draw(fox), "");
  await checkIsCommandLines(otherModel, { ...fox, lora: `${lora}:0.6` });
  assert.notDeepEqual(await pixelsOf(await visitor.picture()), await pixelsOf(plain));
  await visitor.photograph("served-lora");
  await browser.click("#loras button");
  assert.equal(await visitor.draw(fox), "");
  assert.equal(await visitor.picture(), plain);

  // One that is chosen counts, though it was not added.
  await visitor.choose("demo");
  await visitor.select("#lora-choice", "ink & wash");
  assert.match(await visitor.draw(QUICK), /^styles\/ink & wash\.safetensors is a LoRA for another architecture/);
});

test("markup in a prompt or a file's name stays text", async () => {
  await arrive();
  await visitor.choose(OTHER_MODEL);
  await openPhoto(place(`${MARKUP}.png`, PHOTO.path));
  const prompt = `</textarea><script>alert(1)</script>${MARKUP}`;
  assert.equal(await visitor.draw({ prompt, negativePrompt: MARKUP, width: 30, steps: 2 }), "");
  assert.equal(await browser.text("#photo-name"), `${MARKUP}.png`);
  assert.ok((await visitor.log()).includes(`${prompt}\nNegative prompt: ${MARKUP}`));
  assert.equal(await browser.run(() => document.querySelector("#picture").alt), prompt);

  // The server names it so that it fits in a tag.
  const loraName = MARKUP.replace(/[<>]/g, "_");
  await visitor.select("#lora-choice", loraName);
  assert.equal(await visitor.draw({ prompt, width: 30, steps: 2 }), "");
  assert.equal(await browser.text("#loras span"), loraName);
  assert.ok((await visitor.log()).includes(`${MARKUP}.safetensors at 1:`));
  assert.equal(await browser.run(() => document.querySelectorAll("[onerror], body script").length), 0);
  assert.deepEqual(await browser.errors(), []);
});

test("a drawing shows its progress and a preview, and cancelling it frees the server", async () => {
  await arrive();
  await visitor.fill(ENDLESS);
  await browser.click("#generate");
  await visitor.sees(/Step \d+ of 150/);
  await browser.until(() => document.querySelector("#stage").dataset.shows === "preview");
  await visitor.photograph("served-drawing");
  await browser.press(KEYS.escape);
  assert.equal(await visitor.outcome(), "");
  assert.equal(await visitor.pictures(), 0);
  const { force_task_id: id } = (await sent())[0];
  for (let status = await server.progress(id); status.active; status = await server.progress(id)) {
    assert.ok(status.state.sampling_step < ENDLESS.steps - 1, "it was drawn to the end");
    await sleep(50);
  }
  assert.equal(await visitor.draw(QUICK), "");
});

test("while the queue is full it waits for room, and then for its turn", async (context) => {
  await arrive();
  const lines = [await server.occupy("first", ENDLESS), await server.occupy("second", ENDLESS)];
  context.after(() => lines.map((line) => line.abort()));
  await visitor.fill(QUICK);
  await browser.click("#generate");
  await visitor.sees(/^Trying again in \d+ s$/);
  assert.equal(await browser.text("#phase"), "The server's queue is full");
  lines[1].abort();
  await says("#phase", "Waiting in the queue");
  lines[0].abort();
  assert.equal(await visitor.outcome(), "");
  await checkIsCommandLines("demo", QUICK);
});

test("a bad setting, picture or model gets a plain message, and loses nothing", async () => {
  await arrive();
  assert.match(await visitor.draw({ ...QUICK, width: 9000 }), /^Width 9000 /);
  await openPhoto();
  await browser.type("#strength", KEYS.home);
  assert.match(await visitor.draw(QUICK), /^Strength 0\.05 /);
  writeFileSync(join(work, "notes.png"), "not a picture");
  await openPhoto(join(work, "notes.png"));
  assert.equal(await browser.text("#notice-title"), "notes.png was not opened");
  assert.match(await browser.text("#notice-text"), /^The picture is not a PNG, JPEG or WebP/);
  assert.equal(await browser.text("#photo-name"), "photo.png");
  await visitor.photograph("served-wrong-file");
  await visitor.choose("broken.safetensors");
  assert.match(await browser.text("#notice-text"), /^broken\.safetensors is an HTML page/);
});

test("a server that has stopped is reported, and is used again when it is back", async () => {
  await arrive();
  await server.stop();
  const failure = await visitor.draw(QUICK).finally(() => server.start());
  assert.equal(failure, "Check that sfumato serve is still running, and try again.");
  assert.equal(await visitor.draw(QUICK), "");
  assert.equal(await visitor.pictures(), 1);
});
