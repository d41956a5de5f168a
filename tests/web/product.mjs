// The built programs, at work in a temporary folder.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const BUILD = process.env.SFUMATO_BUILD;
export const work = mkdtempSync(join(tmpdir(), "sfumato-web-"));
process.on("exit", () => rmSync(work, { recursive: true, force: true }));

export const SURROUNDINGS = {
  cwd: work,
  // No compiler or bundler is in reach.
  env: { ...process.env, PATH: work, SFUMATO_CACHE: join(work, "cache"), SFUMATO_DEVICE: "cpu", HF_HUB_OFFLINE: "1" },
};

/** `program` is a path from the build folder. */
export function attempt(program, ...words) {
  return spawnSync(join(BUILD, program), words.map(String), { ...SURROUNDINGS, encoding: "utf8" });
}

export function succeed(program, ...words) {
  const outcome = attempt(program, ...words);
  assert.equal(outcome.status, 0, outcome.stderr);
  return outcome.stdout;
}

export function seeded(name) {
  const path = join(work, `${name}.safetensors`);
  if (!existsSync(path)) succeed("bin/seeded_model", name, path);
  return path;
}

export function seededLora(model) {
  const path = join(work, `${model}-lora.safetensors`);
  succeed("bin/seeded_model", model, path, "--lora", "kohya");
  return path;
}

export function buildSite(folder, ...models) {
  succeed(
    "bin/sfumato",
    "build",
    ...models.flatMap((model) => ["-m", model]),
    "--device",
    "auto",
    "--target",
    "webgpu",
    "-o",
    folder,
  );
  return join(work, folder);
}

const FLAGS = { negativePrompt: "negative-prompt", guidance: "cfg-scale", clipSkip: "clip-skip" };

/** Sets a PNG, in base 64, beside what the CPU draws for the request. */
export function measureAgainstCpu(png, model, request) {
  writeFileSync(join(work, "page.png"), png, "base64");
  const flags = Object.entries(request).flatMap(([name, value]) => {
    const flag = `--${FLAGS[name] ?? name}`;
    return value === true ? [flag] : [flag, value];
  });
  succeed("bin/sfumato", "generate", "-m", model, ...flags, "-o", "cpu.png");
  return JSON.parse(succeed("tests/bin/compare_pictures", "page.png", "cpu.png"));
}

/** The same, for one that must have the same parameters too. */
export function compareWithCpu(png, model, request) {
  const result = measureAgainstCpu(png, model, request);
  // A page hashes no file of the visitor's.
  assert.equal(result.parameters[0], result.parameters[1].replace(/, (Model hash: \w+|Fingerprints: "[^"]*")/g, ""));
  return result;
}
