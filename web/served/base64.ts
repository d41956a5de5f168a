// Pictures travel to and from the server in base 64.

import { Failure } from "../page/engine.js";

export function base64Length(bytes: number): number {
  return 4 * Math.ceil(bytes / 3);
}

export function toBase64(file: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,?/, ""));
    reader.onerror = () => reject(new Failure("That cannot be read", "It may be a folder, or have been moved."));
    reader.readAsDataURL(file);
  });
}

export function fromBase64(text: string, type: string): Blob {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; ++at) bytes[at] = letters.charCodeAt(at);
  return new Blob([bytes], { type });
}
