import type { Device } from "sfumato";
import { SfumatoError } from "../shared/errors.js";
import { Core } from "./core.js";
import { sha256 } from "./download.js";
import { Gpu } from "./gpu.js";
import type { Job } from "./job.js";
import { Storage } from "./storage.js";

const SELF_TEST_BYTES = 1 << 28;

/** The core's code, and a GPU that runs it rightly. */
export interface Tested {
  readonly module: WebAssembly.Module;
  readonly gpu: Gpu;
  readonly device: Device;
}

/** Opens the GPU, and opens it again after a loss. It is tested once for each browser version and build of the core. */
export class Examiner {
  readonly #verdicts: Storage;
  #code: { module: WebAssembly.Module; digest: string } | undefined;

  constructor(
    site: string,
    private plain: boolean,
  ) {
    this.#verdicts = new Storage(site, "verdicts");
  }

  async open(job: Job): Promise<Tested> {
    const gpu = await Gpu.open(this.plain);
    let fault: string | null;
    try {
      this.#code ??= await fetchCore();
      const { module, digest } = this.#code;
      const core = await Core.start(module, gpu, SELF_TEST_BYTES);
      fault = await this.#test(core, digest, job);
      if (fault === null) return { module, gpu, device: { ...gpu.description, ...core.choices } };
    } catch (error) {
      gpu.device.destroy();
      throw error;
    }
    gpu.device.destroy();
    const failed = `${gpu.description.name} failed its self-test: ${fault}.`;
    if (this.plain) throw new SfumatoError("device", `${failed} Update the graphics driver, or try another browser.`);
    job.say("warning", `${failed} Trying compatibility mode.`);
    this.plain = true;
    return this.open(job);
  }

  async #test(core: Core, digest: string, job: Job): Promise<string | null> {
    const { gpu } = core;
    const subject = JSON.stringify([digest, navigator.userAgent, gpu.description, gpu.abilities]);
    const key = await sha256(new TextEncoder().encode(subject));
    if ((await this.#verdicts.keys()).has(key)) return null;

    job.progress({ phase: "test", fraction: 0 });
    const fault = await core.selfTest(job);
    core.free();
    if (fault !== null) return fault;
    job.say("note", `${gpu.description.name} passed its self-test.`);
    // If it cannot be kept, the next visit tests again.
    await this.#verdicts.put(key, new Uint8Array()).catch(() => {});
    return null;
  }
}

/** Whole, since streaming would need the server to know its media type. */
async function fetchCore(): Promise<{ module: WebAssembly.Module; digest: string }> {
  try {
    const bytes = await (await fetch(new URL("core.wasm", location.href), { cache: "no-cache" })).arrayBuffer();
    return { module: await WebAssembly.compile(bytes), digest: await sha256(bytes) };
  } catch {
    throw new SfumatoError("network", "core.wasm could not be loaded. Check the connection, and try again.");
  }
}
