import type { Choices, EngineOptions, ModelInfo, Request } from "sfumato";
import { element } from "./dom.js";
import { readLoras, showLoras } from "./loras.js";

const NUMBERS = ["width", "height", "steps", "guidance", "seed", "clipSkip"] as const;

export const promptField = element("prompt", HTMLTextAreaElement);
const negativePrompt = element("negativePrompt", HTMLInputElement);
const sampler = element("sampler", HTMLSelectElement);
const schedule = element("schedule", HTMLSelectElement);
const memory = element("memory", HTMLSelectElement);
const plain = element("plain", HTMLInputElement);

/** What is left blank is left to the model. */
export function readRequest(): Request {
  const numbers = NUMBERS.map((name) => [name, element(name, HTMLInputElement).valueAsNumber] as const);
  return {
    prompt: promptField.value,
    loras: readLoras(),
    ...(negativePrompt.value && { negativePrompt: negativePrompt.value }),
    ...(sampler.value && { sampler: sampler.value }),
    ...(schedule.value && { schedule: schedule.value }),
    ...Object.fromEntries(numbers.filter(([, value]) => !Number.isNaN(value))),
  };
}

export function showRequest(request: Request): void {
  promptField.value = request.prompt;
  negativePrompt.value = request.negativePrompt ?? "";
  showLoras(request.loras ?? []);
  sampler.value = request.sampler ?? "";
  schedule.value = request.schedule ?? "";
  for (const name of NUMBERS) element(name, HTMLInputElement).value = String(request[name] ?? "");
}

export function showChoices({ samplers, schedules }: Choices): void {
  if (sampler.length > 1) return;
  const options = (choices: typeof samplers) => choices.map(({ name, label }) => new Option(label, name));
  sampler.append(...options(samplers));
  schedule.append(...options(schedules));
}

/** Undefined for a model that has not been opened yet. */
export function showDefaults(defaults: ModelInfo["defaults"] | undefined): void {
  for (const name of ["width", "height", "steps", "guidance"] as const) {
    element(name, HTMLInputElement).placeholder = String(defaults?.[name] ?? "Auto");
  }
  const [automatic, ...named] = sampler.options;
  const usual = named.find((option) => option.value === defaults?.sampler);
  if (automatic) automatic.text = usual ? `${usual.text} (auto)` : "Auto";
}

export function readEngineOptions(): EngineOptions {
  return { plain: plain.checked, ...(memory.value && { maxMemory: Number(memory.value) * 2 ** 30 }) };
}

export function onEngineOptions(changed: () => void): void {
  for (const field of [memory, plain]) field.addEventListener("change", changed);
}
