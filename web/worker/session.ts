import type { Device, FileInfo, ModelSource, Picture, Tuning } from "sfumato";
import { formatBytes } from "../shared/bytes.js";
import { SfumatoError } from "../shared/errors.js";
import type { Calls, Request, Settings } from "../shared/protocol.js";
import { Core } from "./core.js";
import { finishDrawing } from "./drawing.js";
import { Examiner, type Tested } from "./examiner.js";
import { OutOfMemory } from "./gpu.js";
import type { Job } from "./job.js";
import { makePreviewer, type Previewer } from "./preview.js";
import { Records } from "./records.js";
import { Site, type Source } from "./site.js";
import { Search } from "./tuning.js";

const MOST_MEMORY_RETRIES = 5;

/** WebGPU does not tell. Too much is found out and corrected, while too little would only ever be slow. */
function guessMemory(): number {
  return 0.75 * Math.min(navigator.deviceMemory ?? 8, 16) * 2 ** 30;
}

function sourceOf(file: File): Source {
  const path = file.name || "model";
  return { name: path.replace(/(?<=.)\.[^.]*$/, ""), path, files: new Map([[path, file]]) };
}

/** torch's CPU generator reads only 32 bits of a seed. */
function withSeed(request: Request): Request {
  if ((request.seed ?? -1) !== -1) return request;
  return { ...request, seed: crypto.getRandomValues(new Uint32Array(1))[0] as number };
}

/** A GPU and a model on it. Whatever a failure spoils is dropped, and is opened again when it is next needed. */
export class Session {
  readonly site: Site;
  readonly records: Records;
  readonly #examiner: Examiner;
  #memory: number;
  #tested: (Tested & { previewer?: Previewer | null }) | undefined;
  #loaded: { readonly handle: number; readonly hosted: boolean; readonly source: Source } | undefined;
  #core: Core | undefined;

  constructor(settings: Settings) {
    this.site = new Site(settings.site);
    this.records = new Records(settings.site);
    this.#examiner = new Examiner(settings.site, settings.plain);
    this.#memory = settings.maxMemory ?? guessMemory();
  }

  async device(job: Job): Promise<Device> {
    return (await this.#open(job)).device;
  }

  async load(given: ModelSource, job: Job): Promise<Calls["load"]["result"]> {
    // Nobody should wait for a download only to learn that they cannot use it.
    await this.#open(job);
    const hosted = typeof given === "string";
    const source = hosted ? await this.site.fetch(given, job) : sourceOf(given);
    const { core, info } = await this.#openModel(source, this.#memory, job);
    job.signal.throwIfAborted();
    this.#dropCore();
    this.#core = core;
    // Not a count, which another worker's model could match.
    this.#loaded = { handle: Math.random(), hosted, source };
    return { handle: this.#loaded.handle, info };
  }

  async inspect(file: File, job: Job): Promise<FileInfo> {
    const { module, gpu } = await this.#open(job);
    const { path, files } = sourceOf(file);
    return (await Core.start(module, gpu, this.#memory, files)).describeFile(path);
  }

  async remove(name: string): Promise<undefined> {
    if (this.#loaded?.hosted && this.#loaded.source.name === name) {
      this.#dropCore();
      this.#loaded = undefined;
    }
    await this.site.remove(name);
    return undefined;
  }

  async generate({ handle, request, previews }: Calls["generate"]["argument"], job: Job): Promise<Picture> {
    const source = this.#sourceFor(handle, request);
    const seeded = withSeed(request);
    for (let retries = 0, memory = this.#memory; ; ++retries) {
      try {
        const picture = await this.#draw(source, memory, seeded, previews, job);
        this.#memory = memory;
        return picture;
      } catch (error) {
        if (!(error instanceof OutOfMemory) || retries === MOST_MEMORY_RETRIES) throw error;
        memory = 0.75 * Math.min(memory, error.bytes);
        job.say("warning", `The GPU ran out of memory. Trying again within ${formatBytes(memory)}, which is slower.`);
      }
    }
  }

  async tune({ handle, request, seconds }: Calls["tune"]["argument"], job: Job): Promise<Tuning> {
    const source = this.#sourceFor(handle, request);
    const search = new Search(this.records, seconds, job);
    return this.records.alone(() => {
      // The search needs its memory, and the next picture the new records.
      this.#dropCore();
      return search.run(withSeed(request), async () => (await this.#openModel(source, this.#memory, job)).core);
    });
  }

  async forgetTuning(): Promise<undefined> {
    await this.records.forget();
    this.#dropCore();
    return undefined;
  }

  #sourceFor(handle: number, request: Request): Source {
    if (this.#loaded?.handle !== handle) {
      throw new SfumatoError("input", "This model was replaced or removed. Load it again.");
    }
    const { source } = this.#loaded;
    for (const { path, file } of request.loras) source.files.set(path, file);
    return source;
  }

  async #draw(source: Source, memory: number, request: Request, previews: boolean, job: Job): Promise<Picture> {
    const tested = await this.#open(job);
    if (previews) tested.previewer ??= await makePreviewer(tested.gpu).catch(() => null);
    const previewer = (previews && tested.previewer) || null;
    this.#core ??= (await this.#openModel(source, memory, job)).core;
    this.#core.beginDrawing(request, previewer !== null);
    try {
      return await finishDrawing(this.#core, previewer, job);
    } catch (error) {
      if (error === job.signal.reason) throw error;
      this.#dropCore();
      // A GPU that has failed gives zeros, which the core may have blamed on the model.
      await tested.gpu.check();
      throw error;
    }
  }

  async #open(job: Job): Promise<Tested & { previewer?: Previewer | null }> {
    if (this.#tested?.gpu.failed) {
      this.#dropCore();
      this.#tested.gpu.device.destroy();
      this.#tested = undefined;
    }
    this.#tested ??= await this.#examiner.open(job);
    return this.#tested;
  }

  /** Reads only its header. */
  async #openModel({ name, path, files }: Source, memory: number, job: Job) {
    const { module, gpu } = await this.#open(job);
    const core = await Core.start(module, gpu, memory, files);
    return { core, info: core.openModel({ path, name, records: await this.records.read() }, job) };
  }

  #dropCore(): void {
    this.#core?.free();
    this.#core = undefined;
  }
}
