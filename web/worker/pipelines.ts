import { reasonOf, SfumatoError } from "../shared/errors.js";

export interface Pipeline {
  readonly buffers: number;
  readonly argumentWords: number;
  readonly layout: GPUBindGroupLayout;
  /** Once it has compiled. */
  handle?: GPUComputePipeline;
}

/** Compute pipelines, by number. Each source compiles once, in the background, and serves every model after. */
export class Pipelines {
  readonly compiling = new Set<Promise<void>>();
  readonly #all: Pipeline[] = [];
  readonly #numbers = new Map<string, number>();
  readonly #layouts = new Map<number, GPUBindGroupLayout>();

  constructor(
    private readonly device: GPUDevice,
    private readonly fail: (failure: SfumatoError) => void,
  ) {}

  add(code: string, buffers: number, argumentWords: number): number {
    const known = this.#numbers.get(code);
    if (known !== undefined) return known;
    const pipeline: Pipeline = { buffers, argumentWords, layout: this.#layoutFor(buffers) };
    const compiled: Promise<void> = this.#compile(pipeline, code).finally(() => this.compiling.delete(compiled));
    this.compiling.add(compiled);
    this.#numbers.set(code, this.#all.length);
    return this.#all.push(pipeline) - 1;
  }

  get(number: number): Pipeline {
    const pipeline = this.#all[number];
    if (!pipeline) throw new Error(`there is no pipeline ${number}`);
    return pipeline;
  }

  async #compile(pipeline: Pipeline, code: string): Promise<void> {
    try {
      pipeline.handle = await this.device.createComputePipelineAsync({
        layout: this.device.createPipelineLayout({ bindGroupLayouts: [pipeline.layout] }),
        compute: { module: this.device.createShaderModule({ code }), entryPoint: "run" },
      });
    } catch (error) {
      const advice = "Update the browser and the graphics driver, or try compatibility mode.";
      this.fail(new SfumatoError("device", `The GPU cannot compile a shader (${reasonOf(error)}). ${advice}`));
    }
  }

  /** As codegen/wgsl.h has it: the buffers, all writable, then the arguments. */
  #layoutFor(buffers: number): GPUBindGroupLayout {
    let layout = this.#layouts.get(buffers);
    if (layout) return layout;
    const entries = Array.from({ length: buffers + 1 }, (_, binding) => ({
      binding,
      visibility: GPUShaderStage.COMPUTE,
      buffer: binding < buffers ? { type: "storage" } : { type: "uniform", hasDynamicOffset: true },
    }));
    layout = this.device.createBindGroupLayout({ entries });
    this.#layouts.set(buffers, layout);
    return layout;
  }
}
