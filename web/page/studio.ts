import type { CallOptions, Engine, EngineOptions, Model, ModelSource, Picture, Progress, Tuning } from "sfumato";
import { SfumatoError } from "sfumato";
import { formatBytes } from "../shared/bytes.js";
import { element } from "./dom.js";
import { Easel } from "./easel.js";
import * as form from "./form.js";
import { addLora } from "./loras.js";
import { clearNotice, log, onFailure, onMessage } from "./messages.js";
import { Meter } from "./meter.js";
import { Picker } from "./picker.js";
import { Tuner } from "./tuner.js";

/** The built-in model knows only such captions. */
const DEMO = { name: "demo", prompt: "a happy yellow star on a black background" };

function describe({ statistics }: Picture): string {
  const format = (name: string, value: number) =>
    name.endsWith("Bytes") ? formatBytes(value) : String(Math.round(value * 100) / 100);
  return Object.entries(statistics)
    .map(([name, value]) => `${name}: ${format(name, value)}`)
    .join(", ");
}

/** The page's behaviour, on any Engine. It does one thing at a time, and a new one cancels the old. */
export class Studio {
  readonly #button = element("generate", HTMLButtonElement);
  readonly #meter = new Meter();
  readonly #easel = new Easel(form.showRequest);
  readonly #picker = new Picker({
    choose: () => this.#choose(),
    open: (files) => this.#open(files),
    remove: (name) => this.#remove(name),
  });
  readonly #tuner = new Tuner({
    start: (seconds) => this.#tune(seconds),
    stop: () => this.#cancel(),
    forget: () => this.#forgetTuning(),
  });
  #engine: Engine;
  #loaded: { source: ModelSource; model: Model } | undefined;
  #work: AbortController | undefined;

  constructor(createEngine: (options: EngineOptions) => Engine) {
    const fields = element("form", HTMLFormElement);
    fields.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#generate();
    });
    this.#button.addEventListener("click", (event) => {
      // Enter in a field clicks it too, and should cancel nothing.
      if (!this.#work || (event.detail === 0 && document.activeElement !== this.#button)) return;
      event.preventDefault();
      this.#cancel();
    });
    document.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
      if (key === "Escape") this.#cancel();
      if (key === "Enter" && (ctrlKey || metaKey)) fields.requestSubmit();
    });
    form.onEngineOptions(() => {
      this.#engine.close();
      this.#loaded = undefined;
      this.#engine = createEngine(form.readEngineOptions());
      this.#findDevice({ onMessage }).catch(onFailure);
    });
    this.#engine = createEngine(form.readEngineOptions());
    void this.#start();
  }

  async #start(): Promise<void> {
    const found = this.#findDevice({ onMessage }).then(() => true, onFailure);
    await this.#listModels();
    this.#suggestPrompt();
    if ((await found) && !this.#work && !this.#loaded && this.#isReadyToLoad()) this.#choose();
    await this.#listRecords();
  }

  /** Asked again before each load, since a device that failed may have come back. */
  async #findDevice(options: CallOptions): Promise<void> {
    const chip = element("device", HTMLElement);
    const show = (state: string, text: string) => {
      chip.dataset.state = state;
      chip.textContent = text;
    };
    try {
      const { name, features, software, ...choices } = await this.#engine.device({
        onProgress: () => show("waiting", "Testing the GPU…"),
        ...options,
      });
      const text = [software ? `${name} (software: very slow)` : name, ...features].join(" · ");
      if (chip.textContent !== text) log(`Using ${text}.`);
      show(software ? "software" : "ready", text);
      form.showChoices(choices);
    } catch (error) {
      if (error instanceof SfumatoError) show("failed", "No usable GPU");
      throw error;
    }
  }

  async #listModels(): Promise<void> {
    await this.#engine.models().then((models) => this.#picker.showHosted(models), onFailure);
    this.#drawButton();
  }

  #listRecords(): Promise<void> {
    return this.#engine.tuningRecords().then((lines) => this.#tuner.showRecords(lines), onFailure);
  }

  #isReadyToLoad(): boolean {
    return this.#picker.source !== undefined && this.#picker.missingBytes === 0;
  }

  #suggestPrompt(): void {
    const field = form.promptField;
    if (this.#picker.source === DEMO.name) field.value ||= DEMO.prompt;
    else if (field.value === DEMO.prompt) field.value = "";
  }

  /** A download waits for the visitor to ask for a picture. */
  #choose(): void {
    const { source } = this.#picker;
    this.#suggestPrompt();
    form.showDefaults(undefined);
    void this.#run(async (options) => {
      if (source !== undefined && this.#isReadyToLoad()) await this.#load(source, options);
    });
  }

  #open(files: readonly File[]): void {
    void this.#run(async (options) => {
      for (const file of files) {
        const { kind } = await this.#engine.inspect(file, options);
        if (kind === "lora") addLora({ file });
        else this.#picker.chooseOwn(file, (await this.#load(file, options)).family);
      }
    });
  }

  #remove(name: string): void {
    void this.#run(async () => {
      if (this.#loaded?.source === name) this.#loaded = undefined;
      await this.#engine.remove(name);
      log(`Removed ${name} from this browser.`);
    });
  }

  #generate(): void {
    if (this.#work) return;
    const request = form.readRequest();
    this.#withModel(async (model, options) => {
      const start = performance.now();
      const picture = await model.generate(request, { ...options, onPreview: this.#easel.preview });
      this.#easel.add(picture, request, `${((performance.now() - start) / 1000).toFixed(1)} s · ${this.#meter.pace}`);
      log(`${picture.parameters}\n${describe(picture)}`);
    });
  }

  #tune(seconds: number): void {
    const request = form.readRequest();
    this.#withModel(async (model, options) => {
      let latest: Tuning | undefined;
      const onProgress = (progress: Progress) => {
        latest = progress.tuning ?? latest;
        options.onProgress?.(progress);
      };
      this.#tuner.running = true;
      try {
        latest = await model.tune(request, { ...options, onProgress, seconds });
      } finally {
        this.#tuner.running = false;
        if (latest) this.#tuner.showResult(latest);
        await this.#listRecords();
      }
    });
  }

  #forgetTuning(): void {
    void this.#run(async () => {
      await this.#engine.forgetTuning();
      await this.#listRecords();
      log("Forgot the tuning records.");
    });
  }

  /** With none chosen, it asks for one instead. */
  #withModel(task: (model: Model, options: CallOptions) => Promise<void>): void {
    const { source } = this.#picker;
    if (source === undefined) {
      element("open", HTMLButtonElement).click();
      return;
    }
    void this.#run(async (options) => {
      this.#easel.reveal();
      await task(await this.#load(source, options), options);
    });
  }

  async #load(source: ModelSource, options: CallOptions): Promise<Model> {
    let loaded = this.#loaded;
    if (loaded?.source !== source) {
      await this.#findDevice(options);
      const model = await this.#engine.load(source, options).catch((error) => {
        // A load that fails leaves the old model, but one that is cancelled may have just replaced it.
        if (!(error instanceof SfumatoError)) this.#loaded = undefined;
        throw error;
      });
      loaded = this.#loaded = { source, model };
      log(`Opened ${loaded.model.name} (${loaded.model.family}).`);
      void this.#listModels();
    }
    form.showDefaults(loaded.model.defaults);
    return loaded.model;
  }

  #cancel(): void {
    if (this.#work) log("Cancelled.");
    this.#work?.abort();
  }

  async #run(task: (options: CallOptions) => Promise<void>): Promise<void> {
    this.#work?.abort();
    const work = new AbortController();
    this.#work = work;
    clearNotice();
    this.#meter.start();
    this.#easel.working = true;
    this.#drawButton();
    await task({ signal: work.signal, onProgress: this.#meter.update, onMessage }).catch(onFailure);
    await this.#listModels();
    if (this.#work !== work) return;
    this.#work = undefined;
    this.#easel.working = false;
    this.#drawButton();
  }

  #drawButton(): void {
    const { source, missingBytes } = this.#picker;
    const ready = missingBytes > 0 ? `Download ${formatBytes(missingBytes)} and generate` : "Generate";
    this.#button.textContent = this.#work ? "Cancel" : source === undefined ? "Open a model…" : ready;
    this.#button.toggleAttribute("data-busy", this.#work !== undefined);
  }
}
