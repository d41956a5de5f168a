import type { Choices, Device } from "sfumato";
import { formatBytes } from "../shared/bytes.js";
import { internalError, reasonOf, SfumatoError } from "../shared/errors.js";
import { Pipelines } from "./pipelines.js";
import { Stream } from "./stream.js";

/** Those that `target::WebGpuAbilities` has. */
const LIMITS = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "maxStorageBuffersPerShaderStage",
  "maxComputeWorkgroupStorageSize",
  "maxComputeInvocationsPerWorkgroup",
  "maxComputeWorkgroupSizeX",
];
const FEATURES = ["shader-f16", "subgroups"];

function limitsOf(holder: GPUAdapter | GPUDevice): object {
  return Object.fromEntries(LIMITS.map((name) => [name, holder.limits[name]]));
}

export class OutOfMemory extends SfumatoError {
  /** `bytes` counts the buffer that was refused. */
  constructor(readonly bytes: number) {
    super("memory", `The GPU ran out of memory at ${formatBytes(bytes)}. Close other tabs, or use a smaller size.`);
  }
}

function deviceLost(cause = ""): SfumatoError {
  const reason = cause.trim().replace(/\.$/, "");
  const advice = "Try again; if it repeats, use a smaller size, or restart the browser.";
  return new SfumatoError("device", `The GPU stopped responding${reason && ` (${reason})`}. ${advice}`);
}

async function findAdapter(): Promise<GPUAdapter> {
  const refuse = (cause: string) => new SfumatoError("unsupported", cause);
  if (!isSecureContext) throw refuse("WebGPU works only on secure pages. Open this one with https, or on localhost.");
  if (!navigator.gpu) throw refuse("This browser has no WebGPU. Use a recent Chrome, Edge, Firefox or Safari.");
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
  if (adapter) return adapter;
  throw refuse(
    "This browser offers no GPU to WebGPU. Turn on hardware acceleration in its settings, update the graphics " +
      "driver, or try another browser.",
  );
}

/** A WebGPU device. It reports errors late, so the first is kept until someone asks, and after that it is of no use. */
export class Gpu {
  readonly stream: Stream;
  readonly pipelines: Pipelines;
  allocatedBytes = 0;
  peakBytes = 0;
  #failure: SfumatoError | undefined;
  #allocations: Promise<unknown> = Promise.resolve();

  /** If `plain`, it has the default limits and no optional feature. */
  static async open(plain: boolean): Promise<Gpu> {
    const adapter = await findAdapter();
    const requiredFeatures = plain ? [] : FEATURES.filter((name) => adapter.features.has(name));
    try {
      const device = await adapter.requestDevice({ requiredFeatures, requiredLimits: plain ? {} : limitsOf(adapter) });
      return new Gpu(device, adapter.info);
    } catch (error) {
      throw deviceLost(reasonOf(error));
    }
  }

  private constructor(
    readonly device: GPUDevice,
    private readonly info: GPUAdapterInfo | undefined,
  ) {
    const fail = (failure: SfumatoError) => {
      this.#failure ??= failure;
    };
    // A failed read is only a symptom, and its words would tell a visitor nothing.
    this.stream = new Stream(device, () => fail(deviceLost()));
    this.pipelines = new Pipelines(device, fail);
    device.onuncapturederror = ({ error }) => fail(internalError(error.message));
    void device.lost.then(({ message }) => {
      if (!(this.#failure instanceof OutOfMemory)) this.#failure = deviceLost(message);
    });
  }

  get failed(): boolean {
    return this.#failure !== undefined;
  }

  /** For the core to choose its kernels by. */
  get abilities(): object {
    const { features } = this.device;
    const { name, software, features: inUse } = this.description;
    // Tuning records hold for one such description.
    const description = `${name} (${["in a browser", ...inUse].join(", ")})`;
    const optional = { shaderF16: features.has("shader-f16"), subgroups: features.has("subgroups"), software };
    return {
      ...limitsOf(this.device),
      ...optional,
      description,
      subgroupMinSize: this.info?.subgroupMinSize || undefined,
    };
  }

  get description(): Omit<Device, keyof Choices> {
    const { vendor = "", architecture = "", description = "", isFallbackAdapter = false } = this.info ?? {};
    return {
      name: description || `${vendor} ${architecture}`.trim() || "Unnamed GPU",
      features: FEATURES.filter((name) => this.device.features.has(name)).map((name) => name.replace("shader-", "")),
      software: isFallbackAdapter,
    };
  }

  allocate(size: number): GPUBuffer {
    this.allocatedBytes += size;
    this.peakBytes = Math.max(this.peakBytes, this.allocatedBytes);
    const wanted = this.allocatedBytes;
    this.device.pushErrorScope("out-of-memory");
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    const buffer = this.device.createBuffer({ size, usage });
    const verdict = this.device.popErrorScope().then((error) => {
      // Each use of the buffer is an error too, and one of those may have come first.
      if (error && !(this.#failure instanceof OutOfMemory)) this.#failure = new OutOfMemory(wanted);
    });
    this.#allocations = Promise.allSettled([this.#allocations, verdict]).then(() => {});
    return buffer;
  }

  /** Once the work already asked for is done. */
  free(buffer: GPUBuffer): void {
    this.stream.release();
    this.allocatedBytes -= buffer.size;
    buffer.destroy();
  }

  /** Throws the root cause of whatever has gone wrong so far. */
  async check(): Promise<void> {
    await this.#allocations;
    if (this.#failure) throw this.#failure;
  }
}
