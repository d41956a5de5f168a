// What earlier releases wrote. stored/README.md describes it.

import { readFileSync } from "node:fs";

export const stored = (name) => readFileSync(new URL(`stored/${name}`, import.meta.url));

/** The files of the sharded package, by name. */
export function shardedPackage() {
  const whole = (name) => readFileSync(new URL(`../package/stored/format-1/${name}`, import.meta.url));
  const manifest = stored("sharded-package-1.json");
  const [{ name, bytes, shard_bytes: size }] = JSON.parse(manifest).weight_files;
  const files = { "sfumato-package.json": manifest, "kernels.safetensors": whole("kernels.safetensors") };
  for (let index = 0; index * size < bytes; ++index) {
    files[`${name}.00${index}.bin`] = whole(name).subarray(index * size, (index + 1) * size);
  }
  return files;
}
