/**
 * Stable Diffusion in a page. Keep sfumato.js, worker.js and core.wasm together, on the page's own origin.
 *
 *     const model = await load("demo");
 *     const picture = await model.generate({ prompt: "a red circle" });
 *     image.src = URL.createObjectURL(picture.png);
 */

/** Loads a model on an engine that all calls of this function share. */
export function load(source: ModelSource, options?: CallOptions): Promise<Model>;

/** An engine that draws on the visitor's GPU, in a worker of its own. */
export function createEngine(options?: EngineOptions): Engine;

export interface EngineOptions {
  /** The folder that `sfumato build` wrote. By default, the one that holds this module. */
  readonly site?: string | URL;
  /** The bytes of GPU memory to plan within. By default a guess, which is lowered if the GPU runs out. */
  readonly maxMemory?: number;
  /** Keeps to WebGPU's default limits, with neither f16 arithmetic nor subgroups. */
  readonly plain?: boolean;
}

/**
 * Something that draws, here or on a server. It holds one model at a time, and takes calls in the order in which they
 * were made. Only `models` does not wait its turn.
 */
export interface Engine {
  /** Finds the device, and tests it unless it has passed before. `load` does so too. */
  device(options?: CallOptions): Promise<Device>;
  /** The models that `load` knows by name. This needs no GPU. */
  models(): Promise<readonly HostedModel[]>;
  /** Downloads the model if need be. Once it has opened, the one that was loaded before is freed. */
  load(source: ModelSource, options?: CallOptions): Promise<Model>;
  /** Tells what a file is, from its header. */
  inspect(file: File, options?: CallOptions): Promise<FileInfo>;
  /** Deletes what is stored of a hosted model, and frees it if it is loaded. */
  remove(name: string): Promise<void>;
  /** All that `tune` has measured, as the JSON Lines that `sfumato tune` writes. */
  tuningRecords(): Promise<string>;
  /** Deletes those, so that later pictures have the schedules that they had at first. */
  forgetTuning(): Promise<void>;
  /** Frees everything. Calls that are under way reject with an `AbortError`. */
  close(): void;
}

/** A hosted model's name, or a .safetensors, .gguf or .ckpt file, which is read a piece at a time and sent nowhere. */
export type ModelSource = string | File;

/** The names that a request may give, each with a label to show. */
export type Choices = Record<"samplers" | "schedules", readonly { readonly name: string; readonly label: string }[]>;

export interface Device extends Readonly<Choices> {
  readonly name: string;
  /** Which of "f16" and "subgroups" are in use. */
  readonly features: readonly string[];
  /** Whether the CPU stands in for a GPU, which is far too slow for a full-size model. */
  readonly software: boolean;
}

export interface HostedModel {
  readonly name: string;
  readonly family: string;
  readonly bytes: number;
  /** How many of those need no download. */
  readonly storedBytes: number;
}

export interface FileInfo {
  /** As `sfumato inspect` says it: "model", "lora", or something that a page has no use for. */
  readonly kind: string;
  /** For a LoRA, that of the models it is for. Empty if the file does not tell. */
  readonly family: string;
}

export interface ModelInfo {
  readonly name: string;
  /** "sd1", "sd2" or "sdxl". */
  readonly family: string;
  /** What a request gets for the settings that it leaves out. An SD 2 model's size is a guess until it has drawn. */
  readonly defaults: Required<Pick<Request, "width" | "height" | "steps" | "guidance" | "sampler">>;
}

export interface Model extends ModelInfo {
  /** The first call also moves the weights to the GPU. The model survives a failure, and a cancellation. */
  generate(request: Request, options?: GenerateOptions): Promise<Picture>;
  /**
   * Searches for kernels that draw this request faster, going on from earlier searches. Each measurement is stored as
   * it finishes, so an abort loses nothing. Later pictures use the winners, with any model of this architecture.
   */
  tune(request: Request, options?: TuneOptions): Promise<Tuning>;
}

/** Seconds in one picture: with the default schedules, and with the best so far. */
export interface Gain {
  readonly before: number;
  readonly after: number;
}

/** Its times are the sums of its kernels'. */
export interface Tuning extends Gain {
  /** The slowest first, each with the number of other schedules that have been tried for it. */
  readonly kernels: readonly (Gain & { readonly name: string; readonly tried: number })[];
  /** How many more are still to be timed. */
  readonly untimed: number;
}

/** Each setting means what the command line's flag does, and a seed gives the same picture as it does there. */
export interface Request {
  readonly prompt: string;
  readonly negativePrompt?: string;
  readonly width?: number;
  readonly height?: number;
  readonly steps?: number;
  /** As `--cfg-scale`. */
  readonly guidance?: number;
  /** Picked at random if it is left out, or -1. */
  readonly seed?: number;
  readonly sampler?: string;
  readonly schedule?: string;
  readonly clipSkip?: number;
  readonly rng?: "cpu" | "cuda";
  /** Changing them compiles nothing, and reloads only the weights that they touch. */
  readonly loras?: readonly Lora[];
}

export interface Lora {
  readonly file: File;
  /** By default, 1. */
  readonly scale?: number;
  /** On the text encoders, if that is to differ. */
  readonly textScale?: number;
}

export interface Picture {
  /** With `parameters` inside it, where AUTOMATIC1111 puts them. */
  readonly png: Blob;
  readonly width: number;
  readonly height: number;
  readonly seed: number;
  readonly parameters: string;
  /** Times, counts and sizes, for a log. Which there are depends on the engine. */
  readonly statistics: Readonly<Record<string, number>>;
}

export interface CallOptions {
  /** The call then rejects at once, with the signal's reason. */
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: Progress) => void;
  readonly onMessage?: (message: Message) => void;
}

export interface GenerateOptions extends CallOptions {
  /** Gets a small, rough picture at each step. Close it when you are done with it. */
  readonly onPreview?: (preview: ImageBitmap) => void;
}

export interface TuneOptions extends CallOptions {
  /** How long to search. By default, 180. */
  readonly seconds?: number;
}

export type Phase =
  | "test"
  | "download"
  | "compile"
  | "load"
  | "probe"
  | "text"
  | "sample"
  | "decode"
  | "check"
  | "tune";

export interface Progress {
  /** A phase may be skipped, or come more than once. */
  readonly phase: Phase;
  /** From 0 to 1, through the phase. */
  readonly fraction: number;
  /** In "sample": the steps that are finished, and all that there are. */
  readonly step?: number;
  readonly steps?: number;
  /** In "download". */
  readonly bytes?: number;
  readonly totalBytes?: number;
  /** In "tune". */
  readonly tuning?: Tuning;
}

export interface Message {
  /** A note says what was chosen for the user; a warning, what will not be as they asked. */
  readonly kind: "note" | "warning";
  readonly text: string;
}

export type FailureKind = "unsupported" | "input" | "memory" | "device" | "network" | "storage" | "internal";

/** What every call rejects with, unless it was aborted. Its message gives the cause and the fix, for a visitor. */
export class SfumatoError extends Error {
  constructor(kind: FailureKind, message: string);
  readonly kind: FailureKind;
}
