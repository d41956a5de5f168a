import type { Choices, ModelInfo } from "sfumato";
import { element } from "./dom.js";
import type { Settings } from "./engine.js";

const NUMBERS = ["width", "height", "steps", "guidance", "seed", "clipSkip"] as const;

export const promptField = element("prompt", HTMLTextAreaElement);
const negativePrompt = element("negativePrompt", HTMLInputElement);
const sampler = element("sampler", HTMLSelectElement);
const schedule = element("schedule", HTMLSelectElement);

let modelDefaults: ModelInfo["defaults"] | undefined;
let startsFromPhoto = false;

/** What is left blank is left to the model. */
export function readSettings(): Settings {
  const numbers = NUMBERS.map((name) => [name, element(name, HTMLInputElement).valueAsNumber] as const);
  return {
    prompt: promptField.value,
    ...(negativePrompt.value && { negativePrompt: negativePrompt.value }),
    ...(sampler.value && { sampler: sampler.value }),
    ...(schedule.value && { schedule: schedule.value }),
    ...Object.fromEntries(numbers.filter(([, value]) => !Number.isNaN(value))),
  };
}

export function showSettings(request: Settings): void {
  promptField.value = request.prompt;
  negativePrompt.value = request.negativePrompt ?? "";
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
  modelDefaults = defaults;
  const shown = { ...defaults, ...(startsFromPhoto && { width: undefined, height: undefined }) };
  for (const name of ["width", "height", "steps", "guidance"] as const) {
    element(name, HTMLInputElement).placeholder = String(shown[name] ?? "Auto");
  }
  const [automatic, ...named] = sampler.options;
  const usual = named.find((option) => option.value === defaults?.sampler);
  if (automatic) automatic.text = usual ? `${usual.text} (auto)` : "Auto";
}

/** With a photo, a blank size follows that and not the model. */
export function showStart(isPhoto: boolean): void {
  startsFromPhoto = isPhoto;
  showDefaults(modelDefaults);
}
