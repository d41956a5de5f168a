// The log, and the notice at the top for what the visitor must see.

import { type FailureKind, type Message, SfumatoError } from "sfumato";
import { create, element } from "./dom.js";
import { Failure, isAbort } from "./engine.js";

const TITLES: Record<FailureKind | "warning", string> = {
  unsupported: "WebGPU is not available",
  input: "That cannot be used",
  memory: "Not enough GPU memory",
  device: "The GPU failed",
  network: "The download failed",
  storage: "The browser cannot store that",
  internal: "Something went wrong",
  warning: "Please note",
};
const MOST_LINES = 500;

const pane = element("log", HTMLElement);
const notice = element("notice", HTMLElement);

export function log(text: string): void {
  pane.append(create("p", {}, create("time", {}, new Date().toTimeString().slice(0, 8)), text));
  if (pane.childElementCount > MOST_LINES) pane.firstElementChild?.remove();
  pane.scrollTop = pane.scrollHeight;
}

function notify(kind: keyof typeof TITLES, text: string, title = TITLES[kind]): void {
  log(text);
  notice.hidden = false;
  notice.dataset.kind = kind;
  element("notice-title", HTMLElement).textContent = title;
  element("notice-text", HTMLElement).textContent = text;
}

export function clearNotice(): void {
  notice.hidden = true;
}

export function onMessage({ kind, text }: Message): void {
  if (kind === "warning") notify(kind, text);
  else log(text);
}

export function onFailure(error: unknown): void {
  if (isAbort(error)) return;
  if (error instanceof SfumatoError) notify(error.kind, error.message);
  else if (error instanceof Failure) notify("input", error.message, error.title);
  else notify("internal", String(error));
  notice.scrollIntoView({ block: "nearest" });
}

element("notice-close", HTMLButtonElement).addEventListener("click", clearNotice);
