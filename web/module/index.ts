// sfumato.js, as sfumato.d.ts describes it. All the work is the worker's.

import type * as Api from "sfumato";
import { SfumatoError } from "../shared/errors.js";
import type { Call, Calls, FromWorker, Settings, ToWorker } from "../shared/protocol.js";
import { forWorker } from "./request.js";

export { SfumatoError };

const TUNING_SECONDS = 180;

interface Pending {
  readonly options: Api.GenerateOptions;
  readonly resolve: (result: unknown) => void;
  readonly reject: (reason: unknown) => void;
}

class WorkerEngine implements Api.Engine {
  readonly #settings: Settings;
  readonly #pending = new Map<number, Pending>();
  #worker: Worker | undefined;
  #lastId = 0;

  constructor({ site = new URL(".", import.meta.url), maxMemory, plain = false }: Api.EngineOptions) {
    if (maxMemory !== undefined && !(maxMemory > 0 && maxMemory <= Number.MAX_SAFE_INTEGER)) {
      throw new SfumatoError("input", `maxMemory ${maxMemory} is not a number of bytes.`);
    }
    const folder = new URL(site, location.href);
    if (!folder.pathname.endsWith("/")) folder.pathname += "/";
    this.#settings = { site: new URL(".", folder).href, maxMemory, plain };
  }

  device(options?: Api.CallOptions): Promise<Api.Device> {
    return this.#call("device", null, options);
  }

  models(): Promise<readonly Api.HostedModel[]> {
    return this.#call("models", null);
  }

  async load(source: Api.ModelSource, options?: Api.CallOptions): Promise<Api.Model> {
    if (typeof source !== "string" && !(source instanceof File)) {
      throw new SfumatoError("input", "load needs a hosted model's name, or a File.");
    }
    const { handle, info } = await this.#call("load", source, options);
    const generate: Api.Model["generate"] = async (request, given) =>
      this.#call("generate", { handle, request: forWorker(request), previews: given?.onPreview !== undefined }, given);
    const tune: Api.Model["tune"] = async (request, given) =>
      this.#call("tune", { handle, request: forWorker(request), seconds: given?.seconds ?? TUNING_SECONDS }, given);
    return { ...info, generate, tune };
  }

  async inspect(file: File, options?: Api.CallOptions): Promise<Api.FileInfo> {
    if (!(file instanceof File)) throw new SfumatoError("input", "inspect needs a File.");
    return this.#call("inspect", file, options);
  }

  remove(name: string): Promise<void> {
    return this.#call("remove", name);
  }

  tuningRecords(): Promise<string> {
    return this.#call("tuningRecords", null);
  }

  forgetTuning(): Promise<void> {
    return this.#call("forgetTuning", null);
  }

  close(): void {
    this.#stop(new DOMException("The engine was closed.", "AbortError"));
  }

  #call<Name extends keyof Calls>(
    type: Name,
    argument: Calls[Name]["argument"],
    options: Api.GenerateOptions = {},
  ): Promise<Calls[Name]["result"]> {
    const { signal } = options;
    const id = ++this.#lastId;
    const abort = () => {
      this.#worker?.postMessage({ type: "abort", id });
      this.#pending.get(id)?.reject(signal?.reason);
      this.#pending.delete(id);
    };
    const result = new Promise<unknown>((resolve, reject) => {
      signal?.throwIfAborted();
      this.#post({ type, id, argument } as Call);
      this.#pending.set(id, { options, resolve, reject });
      signal?.addEventListener("abort", abort);
    });
    return result.finally(() => signal?.removeEventListener("abort", abort)) as Promise<Calls[Name]["result"]>;
  }

  #post(message: ToWorker): void {
    if (this.#worker === undefined) {
      this.#worker = new Worker(new URL("worker.js", import.meta.url), { name: "Sfumato" });
      this.#worker.onmessage = (event: MessageEvent<FromWorker>) => this.#receive(event.data);
      this.#worker.onerror = () =>
        this.#stop(new SfumatoError("network", "worker.js could not be run. Check the connection, and try again."));
      this.#post({ type: "start", settings: this.#settings });
    }
    this.#worker.postMessage(message);
  }

  #receive(reply: FromWorker): void {
    const call = this.#pending.get(reply.id);
    if (reply.type === "result" || reply.type === "failure") this.#pending.delete(reply.id);
    switch (reply.type) {
      case "progress":
        call?.options.onProgress?.(reply.progress);
        break;
      case "message":
        call?.options.onMessage?.(reply.message);
        break;
      case "preview":
        if (call) call.options.onPreview?.(reply.preview);
        else reply.preview.close();
        break;
      case "result":
        call?.resolve(reply.result);
        break;
      case "failure":
        call?.reject(new SfumatoError(reply.kind, reply.text));
        break;
    }
  }

  /** A later call starts another worker. */
  #stop(reason: Error): void {
    this.#worker?.terminate();
    this.#worker = undefined;
    for (const call of this.#pending.values()) call.reject(reason);
    this.#pending.clear();
  }
}

export const createEngine: typeof Api.createEngine = (options = {}) => new WorkerEngine(options);

let shared: Api.Engine | undefined;

export const load: typeof Api.load = (source, options) => {
  shared ??= createEngine();
  return shared.load(source, options);
};
