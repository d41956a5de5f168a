import type { Choices, FileInfo, Message, ModelInfo, Phase, Progress, Tuning } from "sfumato";
import { internalError, SfumatoError } from "../shared/errors.js";
import type { Gpu } from "./gpu.js";
import { Heap } from "./heap.js";
import { DeviceImports, type Files, fileImports, unicodeImports } from "./imports.js";
import type { Job } from "./job.js";
import { forVisitors } from "./wording.js";

/** What src/web/events.cpp sends. */
export type CoreEvent =
  | { type: "choices"; choices: Choices }
  | { type: "tested"; fault: string | null }
  | { type: "file"; info: FileInfo }
  | { type: "model"; info: ModelInfo }
  | { type: "progress"; progress: Progress }
  | { type: "message"; message: Message }
  | { type: "picture"; width: number; height: number; seed: number; parameters: string }
  | { type: "attempting" | "measured"; line: string }
  | { type: "tuning"; tuning: Tuning };

/** `pixels` is valid only during the call. */
export type Listener = (event: CoreEvent, pixels: Uint8Array) => void;

interface Watch {
  readonly listener: Listener;
  /** The core waits for it. */
  readonly beforeAdvance?: () => Promise<void> | undefined;
}

/** What src/web/exports.cpp defines. */
interface Exports {
  readonly memory: WebAssembly.Memory;
  readonly __stack_pointer: WebAssembly.Global;
  _initialize(): void;
  reserve_input(bytes: number): number;
  open_device(): void;
  begin_self_test(): void;
  describe_file(): void;
  open_model(): void;
  begin_drawing(previews: boolean): void;
  begin_tuning(seconds: number): void;
  advance(): number;
  end_drawing(): void;
}

const [ENVIRONMENT_FAULT, INTERNAL_FAULT] = [1, 70];
/** Pipelines go on compiling through these. */
const PHASES_WITHOUT_LAUNCHES: readonly Phase[] = ["compile", "load"];
const MOST_UNFINISHED_BATCHES = 2;
const MOST_BUSY_MILLISECONDS = 10;

function failure(fault: number, text: string): SfumatoError {
  if (fault === INTERNAL_FAULT) return internalError(text);
  const kind = fault === ENVIRONMENT_FAULT ? "device" : "input";
  return new SfumatoError(/needs at least .* of memory/.test(text) ? "memory" : kind, forVisitors(text));
}

/** libc++ calls the system only on its way to an abort, or for the profiler's clock. */
const NO_SYSTEM = new Proxy({}, { get: () => () => 52 /* ENOSYS */ });

/** JSON that the core can read: it has neither lone surrogates nor numbers that turn into null. */
function encode(value: object): Uint8Array {
  const json = JSON.stringify(value, (_, each) => {
    // It reads files by their paths.
    if (each instanceof File) return undefined;
    if (typeof each === "string") return each.replace(/\p{Surrogate}/gu, "\uFFFD");
    return typeof each === "number" && !Number.isFinite(each) ? String(each) : each;
  });
  return new TextEncoder().encode(json);
}

/** Lets messages in, without the 4 ms that a timer may add. */
function nextTask(): Promise<unknown> {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise((resolve) => {
    port1.onmessage = resolve;
  }).finally(() => port1.close());
}

/** An instance of core.wasm, on a GPU. A failure skips its destructors, so it is then good only for `free`. */
export class Core {
  readonly device: DeviceImports;
  choices: Choices = { samplers: [], schedules: [] };
  /** What it has spent on graphs and shaders. */
  buildingSeconds = 0;
  readonly #heap = new Heap();
  #exports!: Exports;
  #listener: Listener = (event) => {
    if (event.type === "choices") this.choices = event.choices;
  };

  static async start(module: WebAssembly.Module, gpu: Gpu, memory: number, files: Files = new Map()): Promise<Core> {
    const core = new Core(gpu);
    const heap = core.#heap;
    const sfumato = {
      ...fileImports(heap, files),
      ...unicodeImports(heap),
      ...core.device.functions,
      now: () => performance.now() / 1000,
      report: (at: number, length: number, pixels: number, bytes: number) =>
        core.#listener(JSON.parse(heap.text(at, length)), heap.bytes(pixels, bytes)),
      fail: (fault: number, at: number, length: number) => {
        throw failure(fault, heap.text(at, length));
      },
    };
    const instance = await WebAssembly.instantiate(module, { sfumato, wasi_snapshot_preview1: NO_SYSTEM });
    core.#exports = instance.exports as unknown as Exports;
    heap.memory = core.#exports.memory;
    core.#exports._initialize();
    core.#give({ ...gpu.abilities, memory: Math.floor(memory) }).open_device();
    return core;
  }

  private constructor(readonly gpu: Gpu) {
    this.device = new DeviceImports(this.#heap, gpu);
  }

  /** The most that it has ever needed, since it cannot shrink. */
  get heapBytes(): number {
    return this.#heap.memory.buffer.byteLength;
  }

  /** Says what the GPU got wrong, if anything. */
  async selfTest(job: Job): Promise<string | null> {
    let fault: string | null = null;
    this.#exports.begin_self_test();
    await this.#run(job, "test", {
      listener: (event) => {
        if (event.type === "tested") fault = event.fault;
      },
    });
    return fault;
  }

  describeFile(path: string): FileInfo {
    let info: FileInfo | undefined;
    this.#listener = (event) => {
      if (event.type === "file") info = event.info;
    };
    this.#give({ path }).describe_file();
    return info as FileInfo;
  }

  openModel(model: { path: string; name: string; records: string }, job: Job): ModelInfo {
    let info: ModelInfo | undefined;
    this.#listener = (event) => {
      if (event.type === "model") info = event.info;
      if (event.type === "message") job.say(event.message.kind, event.message.text);
    };
    this.#give(model).open_model();
    return info as ModelInfo;
  }

  /** A request that is refused here leaves the instance sound. */
  beginDrawing(request: object, previews: boolean): void {
    const stack = this.#exports.__stack_pointer;
    const top = stack.value;
    try {
      this.#give(request).begin_drawing(previews);
    } finally {
      stack.value = top;
    }
  }

  /** So does one that is aborted. */
  async draw(job: Job, listener: Listener): Promise<void> {
    this.buildingSeconds = 0;
    try {
      await this.#run(job, "compile", { listener });
    } catch (error) {
      if (error !== job.signal.reason) throw error;
    }
    this.#exports.end_drawing();
    job.signal.throwIfAborted();
  }

  /** However it ends, the instance is then good only for `free`. */
  tune(request: object, seconds: number, job: Job, watch: Watch): Promise<void> {
    this.#give(request).begin_tuning(seconds);
    return this.#run(job, "tune", watch);
  }

  free(): void {
    this.device.freeAll();
  }

  #give(argument: object): Exports {
    const bytes = encode(argument);
    const at = this.#exports.reserve_input(bytes.length);
    this.#heap.bytes(at, bytes.length).set(bytes);
    return this.#exports;
  }

  async #run(job: Job, first: Phase, { listener, beforeAdvance }: Watch): Promise<void> {
    let phase = first;
    this.#listener = (event, pixels) => {
      if (event.type === "progress") phase = event.progress.phase;
      listener(event, pixels);
    };
    const { stream, pipelines } = this.gpu;
    let rested = performance.now();
    for (let done = false; !done; ) {
      await beforeAdvance?.();
      if (!PHASES_WITHOUT_LAUNCHES.includes(phase)) {
        for (const total = pipelines.compiling.size; pipelines.compiling.size > 0 && !job.signal.aborted; ) {
          const fraction = 1 - pipelines.compiling.size / total;
          if (phase !== "tune") job.progress({ phase: phase === "test" ? phase : "compile", fraction });
          await Promise.race(pipelines.compiling);
        }
      }
      if (this.gpu.failed) await this.gpu.check();
      job.signal.throwIfAborted();

      const start = performance.now();
      this.device.isWaiting = false;
      done = this.#exports.advance() !== 0;
      if (phase === "compile") this.buildingSeconds += (performance.now() - start) / 1000;

      const mustWait = this.device.isWaiting || stream.unfinished.size > MOST_UNFINISHED_BATCHES;
      if (!mustWait && performance.now() - rested < MOST_BUSY_MILLISECONDS) continue;
      await (mustWait ? Promise.race(stream.unfinished) : nextTask());
      rested = performance.now();
    }
    await this.gpu.check();
  }
}
