import type { ModelSource, Picture } from "sfumato";
import { formatBytes } from "../shared/bytes.js";
import { element } from "./dom.js";
import { Easel } from "./easel.js";
import { type CallOptions, type Engine, isAbort, type Model, type Settings } from "./engine.js";
import * as form from "./form.js";
import { clearNotice, log, onFailure, onMessage } from "./messages.js";
import { Meter } from "./meter.js";
import { Picker } from "./picker.js";

/** The built-in model knows only such captions. */
const DEMO = { name: "demo", prompt: "a happy yellow star on a black background" };

/** What differs between a site and a server, besides the engine. */
export interface Host<Request> {
  /** Adds what its own fields hold. */
  read(settings: Settings): Request;
  show(request: Request): void;
  /** For the chip, when the engine finds no device. */
  readonly noDevice: string;
  /** What the button says while there is no model, and what it then does. */
  readonly noModel: string;
  askForModel(): void;
  /** Called after each piece of work, however it ended. */
  afterWork?(): void;
}

function describe({ statistics }: Picture): string {
  const format = (name: string, value: number) =>
    name.endsWith("Bytes") ? formatBytes(value) : String(Math.round(value * 100) / 100);
  return Object.entries(statistics)
    .map(([name, value]) => `${name}: ${format(name, value)}`)
    .join(", ");
}

/** The page's behaviour, on any Engine. It does one thing at a time, and a new one cancels the old. */
export class Studio<Request extends Settings, Loaded extends Model<Request>> {
  readonly picker = new Picker(() => this.#choose());
  readonly easel = new Easel<Request>((request) => {
    form.showSettings(request);
    this.#host.show(request);
  });
  readonly #button = element("generate", HTMLButtonElement);
  readonly #meter = new Meter();
  readonly #host: Host<Request>;
  #engine: Engine<Loaded>;
  #loaded: { source: ModelSource; model: Loaded } | undefined;
  #work: AbortController | undefined;

  constructor(engine: Engine<Loaded>, host: Host<Request>) {
    this.#engine = engine;
    this.#host = host;
    const fields = element("form", HTMLFormElement);
    fields.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#generate();
    });
    this.#button.addEventListener("click", (event) => {
      // Enter in a field clicks it too, and should cancel nothing.
      if (!this.#work || (event.detail === 0 && document.activeElement !== this.#button)) return;
      event.preventDefault();
      this.cancel();
    });
    document.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
      if (document.querySelector("dialog[open]")) return;
      if (key === "Escape") this.cancel();
      if (key === "Enter" && (ctrlKey || metaKey)) fields.requestSubmit();
    });
  }

  async start(): Promise<void> {
    const found = this.findDevice({ onMessage }).then(() => true, onFailure);
    await this.#listModels();
    this.#suggestPrompt();
    if ((await found) && !this.#work && !this.#loaded && this.#isReadyToLoad()) this.#choose();
  }

  useEngine(engine: Engine<Loaded>): void {
    this.#engine = engine;
    this.#loaded = undefined;
    this.findDevice({ onMessage }).catch(onFailure);
  }

  /** Asked again before each load, since a device that failed may have come back. */
  async findDevice(options: CallOptions): Promise<void> {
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
      if (!isAbort(error)) show("failed", this.#host.noDevice);
      throw error;
    }
  }

  readRequest(): Request {
    return this.#host.read(form.readSettings());
  }

  /** With none chosen, it asks for one instead. */
  withModel(task: (model: Loaded, options: CallOptions) => Promise<void>): void {
    const { source } = this.picker;
    if (source === undefined) {
      this.#host.askForModel();
      return;
    }
    void this.run(async (options) => {
      this.easel.reveal();
      await task(await this.load(source, options), options);
    });
  }

  async load(source: ModelSource, options: CallOptions): Promise<Loaded> {
    let loaded = this.#loaded;
    if (loaded?.source !== source) {
      await this.findDevice(options);
      const model = await this.#engine.load(source, options).catch((error) => {
        // A load that fails leaves the old model, but one that is cancelled may have just replaced it.
        if (isAbort(error)) this.#loaded = undefined;
        throw error;
      });
      loaded = this.#loaded = { source, model };
      log(`Opened ${loaded.model.name} (${loaded.model.family}).`);
      void this.#listModels();
    }
    form.showDefaults(loaded.model.defaults);
    return loaded.model;
  }

  /** Has it loaded again when it is next needed. */
  forget(source: ModelSource): void {
    if (this.#loaded?.source === source) this.#loaded = undefined;
  }

  cancel(): void {
    if (this.#work) log("Cancelled.");
    this.#work?.abort();
  }

  async run(task: (options: CallOptions) => Promise<void>): Promise<void> {
    this.#work?.abort();
    const work = new AbortController();
    this.#work = work;
    clearNotice();
    this.#meter.start();
    this.easel.working = true;
    this.#drawButton();
    await task({ signal: work.signal, onProgress: this.#meter.update, onMessage }).catch(onFailure);
    const listed = this.#listModels();
    // Whoever cancels may be doing so because the engine has stopped answering.
    if (!work.signal.aborted) await listed;
    if (this.#work !== work) return;
    this.#work = undefined;
    this.easel.working = false;
    this.#drawButton();
    this.#host.afterWork?.();
  }

  async #listModels(): Promise<void> {
    await this.#engine.models().then((models) => this.picker.showOffered(models), onFailure);
    this.#drawButton();
  }

  #isReadyToLoad(): boolean {
    return this.picker.source !== undefined && this.picker.missingBytes === 0;
  }

  #suggestPrompt(): void {
    const field = form.promptField;
    if (this.picker.source === DEMO.name) field.value ||= DEMO.prompt;
    else if (field.value === DEMO.prompt) field.value = "";
  }

  /** A download waits for the visitor to ask for a picture. */
  #choose(): void {
    const { source } = this.picker;
    this.#suggestPrompt();
    form.showDefaults(undefined);
    void this.run(async (options) => {
      if (source !== undefined && this.#isReadyToLoad()) await this.load(source, options);
    });
  }

  #generate(): void {
    if (this.#work) return;
    const request = this.readRequest();
    this.withModel(async (model, options) => {
      const start = performance.now();
      const picture = await model.generate(request, { ...options, onPreview: this.easel.preview });
      this.easel.add(picture, request, [`${((performance.now() - start) / 1000).toFixed(1)} s`, this.#meter.pace]);
      log(`${picture.parameters}\n${describe(picture)}`.trimEnd());
    });
  }

  #drawButton(): void {
    const { source, missingBytes } = this.picker;
    const ready = missingBytes > 0 ? `Download ${formatBytes(missingBytes)} and generate` : "Generate";
    this.#button.textContent = this.#work ? "Cancel" : source === undefined ? this.#host.noModel : ready;
    this.#button.toggleAttribute("data-busy", this.#work !== undefined);
  }
}
