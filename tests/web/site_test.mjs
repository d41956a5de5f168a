// What `sfumato build --target webgpu` writes.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { attempt, BUILD, buildSite, seeded, succeed, work } from "./product.mjs";
import { shardedPackage } from "./stored.mjs";

const site = buildSite("site", "demo", seeded("small-sd2"), "demo");
const { version, models } = JSON.parse(readFileSync(join(site, "sfumato-site.json")));
const build = (...words) => attempt("bin/sfumato", "build", "--device", "auto", ...words);

test("the manifest lists each model, under a name of its own", () => {
  assert.equal(version, 1);
  assert.deepEqual(
    models.map(({ name, family, folder, files }) => [name, family, folder, files.length]),
    [
      ["demo", "sd1", "", 2],
      ["small-sd2", "sd2", "model-2", 3],
      ["demo (2)", "sd1", "model-3", 2],
    ],
  );
});

test("shards are at most 16 MiB, and have the hashes that are listed", () => {
  assert.equal(models[1].files[1].bytes, 16 * 2 ** 20);
  for (const { path, bytes, sha256 } of models.flatMap((model) => model.files)) {
    const contents = readFileSync(join(site, path));
    assert.equal(contents.length, bytes);
    assert.ok(bytes <= 16 * 2 ** 20);
    assert.equal(createHash("sha256").update(contents).digest("hex"), sha256);
  }
});

test("script and WebAssembly are within 1.5 MB gzipped", (context) => {
  const code = readdirSync(site).filter((name) => /\.(js|wasm)$/.test(name));
  assert.deepEqual(code.sort(), ["core.wasm", "offline.js", "page.js", "sfumato.js", "worker.js"]);
  const bytes = code.reduce((sum, name) => sum + gzipSync(readFileSync(join(site, name))).length, 0);
  context.diagnostic(`${bytes} bytes`);
  assert.ok(bytes < 1.5e6);
});

test("each model is also a package, and a shard that is missing is named", () => {
  assert.equal(JSON.parse(succeed("bin/sfumato", "inspect", "site/model-2", "--json")).family, "sd2");
  const shard = join(site, "model-2/weights.safetensors.001.bin");
  const contents = readFileSync(shard);
  rmSync(shard);
  assert.match(attempt("bin/sfumato", "inspect", "site/model-2").stderr, /weights\.safetensors\.001\.bin is missing/);
  writeFileSync(shard, contents);
});

test("a sharded package of format 1 draws what the whole one does", () => {
  mkdirSync(join(work, "old"));
  for (const [name, bytes] of Object.entries(shardedPackage())) writeFileSync(join(work, "old", name), bytes);
  const whole = fileURLToPath(new URL("../package/stored/format-1", import.meta.url));
  for (const [model, name] of [
    ["old", "sharded"],
    [whole, "whole"],
  ]) {
    // Its own kernels are for x86-64.
    succeed("bin/sfumato", "build", "-m", model, "--target", "cpu", "-o", name);
    succeed(
      "bin/sfumato",
      "generate",
      "-m",
      name,
      "-p",
      "a red fox",
      "-W",
      40,
      "-H",
      24,
      "--seed",
      1,
      "-o",
      `${name}.png`,
    );
  }
  assert.equal(JSON.parse(succeed("tests/bin/compare_pictures", "sharded.png", "whole.png")).decibels, 99);
});

test("a site is replaced, unless it holds something of the user's", () => {
  writeFileSync(join(site, "model-2/notes.txt"), "mine");
  const refused = build("-m", "demo", "--target", "webgpu", "-o", "site");
  assert.equal(refused.status, 2);
  assert.match(refused.stderr, /notes\.txt/);
  rmSync(join(site, "model-2/notes.txt"));
  buildSite("site", "demo");
  assert.ok(!existsSync(join(site, "model-2")));
});

test("models repeat only for a site, and a bad one leaves nothing", () => {
  const { stderr } = build("-m", "demo", "-m", "none.safetensors", "--target", "vulkan", "-o", "new");
  assert.match(stderr, /repeats only for a site.*the last one counts.*none\./s);
  assert.match(build("-m", "demo", "-m", "none.safetensors", "--target", "webgpu", "-o", "new").stderr, /none\./);
  assert.ok(!existsSync(join(work, "new")));
});

test("the installed program makes a site with no other tool, or says that it has no page", () => {
  const prefix = join(work, "prefix");
  const installed = (...words) =>
    attempt(relative(BUILD, join(prefix, "bin/sfumato")), "build", "--device", "auto", ...words);
  assert.equal(spawnSync("cmake", ["--install", BUILD, "--prefix", prefix]).status, 0);
  assert.equal(JSON.parse(installed("-m", "demo", "--target", "webgpu", "-o", "made", "--json").stdout).site, true);
  assert.ok(existsSync(join(work, "made/index.html")));

  rmSync(join(prefix, "share/sfumato/web"), { recursive: true });
  const { status, stderr } = installed("-m", "demo", "--target", "webgpu", "-o", "made");
  assert.equal(status, 0);
  assert.match(stderr, /warning: this Sfumato has no web page.*make web/);
});
