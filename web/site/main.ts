// page.js for a site: the page on the module's engine, with the visitor's own files, tuning and GPU options.

import { createEngine, type EngineOptions, type Model, type Progress, type Request, type Tuning } from "sfumato";
import { element } from "../page/dom.js";
import { onFiles } from "../page/drops.js";
import { LoraList } from "../page/loras.js";
import { log, onFailure } from "../page/messages.js";
import { Studio } from "../page/studio.js";
import { describeSearch, Tuner } from "./tuner.js";

const memory = element("memory", HTMLSelectElement);
const plain = element("plain", HTMLInputElement);
const fileInput = element("file", HTMLInputElement);

let engine = createEngine(readEngineOptions());
const loras = new LoraList<File>(element("add-lora", HTMLButtonElement));
const tuner = new Tuner({ start: tune, stop: () => studio.cancel(), forget: forgetTuning });
const studio = new Studio<Request, Model>(engine, {
  read: (settings) => ({ ...settings, loras: loras.read().map(({ source, ...rest }) => ({ file: source, ...rest })) }),
  show: (request) => loras.show((request.loras ?? []).map(({ file, ...rest }) => ({ source: file, ...rest }))),
  noDevice: "No usable GPU",
  noModel: "Open a model…",
  askForModel: () => fileInput.click(),
});

function readEngineOptions(): EngineOptions {
  return { plain: plain.checked, ...(memory.value && { maxMemory: Number(memory.value) * 2 ** 30 }) };
}

function replaceEngine(): void {
  engine.close();
  engine = createEngine(readEngineOptions());
  studio.useEngine(engine);
}

function open(files: readonly File[]): void {
  void studio.run(async (options) => {
    for (const file of files) {
      const { kind } = await engine.inspect(file, options);
      if (kind === "lora") loras.add({ source: file });
      else studio.picker.chooseOwn(file, (await studio.load(file, options)).family);
    }
  });
}

function removeChosen(): void {
  const { source } = studio.picker;
  element("model", HTMLSelectElement).focus();
  if (typeof source !== "string") return;
  void studio.run(async () => {
    studio.forget(source);
    await engine.remove(source);
    log(`Removed ${source} from this browser.`);
  });
}

function listRecords(): Promise<void> {
  return engine.tuningRecords().then((lines) => tuner.showRecords(lines), onFailure);
}

function tune(seconds: number): void {
  const request = studio.readRequest();
  studio.withModel(async (model, options) => {
    let latest: Tuning | undefined;
    const onProgress = ({ tuning, ...progress }: Progress) => {
      latest = tuning ?? latest;
      options.onProgress?.({ ...progress, ...(tuning && { detail: describeSearch(tuning) }) });
    };
    tuner.running = true;
    try {
      latest = await model.tune(request, { ...options, onProgress, seconds });
    } finally {
      tuner.running = false;
      if (latest) tuner.showResult(latest);
      await listRecords();
    }
  });
}

function forgetTuning(): void {
  void studio.run(async () => {
    await engine.forgetTuning();
    await listRecords();
    log("Forgot the tuning records.");
  });
}

for (const field of [memory, plain]) field.addEventListener("change", replaceEngine);
for (const id of ["open", "add-lora"]) element(id, HTMLElement).addEventListener("click", () => fileInput.click());
element("remove", HTMLButtonElement).addEventListener("click", removeChosen);
onFiles(fileInput, open);
void studio.start().then(listRecords);

// Pages that are not secure have none.
navigator.serviceWorker
  ?.register("offline.js")
  .catch(() => log("This browser will not keep the page for offline use."));
