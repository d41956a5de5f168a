import type * as Api from "sfumato";
import { SfumatoError } from "../shared/errors.js";
import type { Request } from "../shared/protocol.js";

const paths = new WeakMap<File, string>();
let lastNumber = 0;

function pathOf(file: File): string {
  const path = paths.get(file) ?? `lora-${++lastNumber}/${file.name || "lora"}`;
  paths.set(file, path);
  return path;
}

/** Checks what the core cannot, since it never sees it. */
export function forWorker(request: Api.Request): Request {
  if (typeof request?.prompt !== "string") throw new SfumatoError("input", "A request needs a prompt, as a string.");
  const loras: readonly Api.Lora[] = request.loras ?? [];
  if (!Array.isArray(loras) || !loras.every((lora) => lora?.file instanceof File)) {
    throw new SfumatoError("input", "loras must be an array of objects, each with a File as its file.");
  }
  return { ...request, loras: loras.map((lora) => ({ ...lora, path: pathOf(lora.file) })) };
}
