// What the worker uses of the standards that TypeScript has no declarations for: WebGPU, and a few small ones.

interface WorkerNavigator {
  readonly gpu?: GPU;
  /** In GiB, rounded and capped. */
  readonly deviceMemory?: number;
}

interface AbortController {
  abort(): void;
}

declare class OffscreenCanvas {
  constructor(width: number, height: number);
  width: number;
  height: number;
  getContext(kind: "webgpu"): GPUCanvasContext | null;
  transferToImageBitmap(): ImageBitmap;
}

declare const GPUBufferUsage: Record<"MAP_READ" | "COPY_SRC" | "COPY_DST" | "UNIFORM" | "STORAGE", number>;
declare const GPUTextureUsage: Record<"COPY_SRC" | "RENDER_ATTACHMENT", number>;
declare const GPUShaderStage: Record<"COMPUTE", number>;
declare const GPUMapMode: Record<"READ", number>;

/** An object that is only ever handed back to the API. */
type GPUHandle<Name> = { readonly __brand: Name };
type GPUBindGroup = GPUHandle<"GPUBindGroup">;
type GPUBindGroupLayout = GPUHandle<"GPUBindGroupLayout">;
type GPUCommandBuffer = GPUHandle<"GPUCommandBuffer">;
type GPUComputePipeline = GPUHandle<"GPUComputePipeline">;
type GPUPipelineLayout = GPUHandle<"GPUPipelineLayout">;
type GPUShaderModule = GPUHandle<"GPUShaderModule">;
type GPUTextureView = GPUHandle<"GPUTextureView">;

interface GPU {
  requestAdapter(options: { powerPreference: "high-performance" }): Promise<GPUAdapter | null>;
  getPreferredCanvasFormat(): string;
}

interface GPUAdapterInfo {
  readonly vendor: string;
  readonly architecture: string;
  readonly description: string;
  readonly subgroupMinSize?: number;
  readonly isFallbackAdapter?: boolean;
}

interface GPUAdapter {
  readonly info?: GPUAdapterInfo;
  readonly features: ReadonlySet<string>;
  readonly limits: Readonly<Record<string, number>>;
  requestDevice(descriptor: { requiredFeatures: string[]; requiredLimits: object }): Promise<GPUDevice>;
}

interface GPUError {
  readonly message: string;
}

interface GPUProgrammableStage {
  module: GPUShaderModule;
  entryPoint: string;
}

interface GPUBufferBinding {
  buffer: GPUBuffer;
  offset?: number;
  size?: number;
}

interface GPUDevice {
  readonly queue: GPUQueue;
  readonly features: ReadonlySet<string>;
  readonly limits: Readonly<Record<string, number>>;
  readonly lost: Promise<{ readonly message: string }>;
  onuncapturederror: ((event: { readonly error: GPUError }) => void) | null;
  pushErrorScope(filter: "out-of-memory"): void;
  popErrorScope(): Promise<GPUError | null>;
  createBuffer(descriptor: { size: number; usage: number }): GPUBuffer;
  createTexture(descriptor: { size: [number, number]; format: string; usage: number }): GPUTexture;
  createShaderModule(descriptor: { code: string }): GPUShaderModule;
  createBindGroupLayout(descriptor: {
    entries: { binding: number; visibility: number; buffer: { type: string; hasDynamicOffset?: boolean } }[];
  }): GPUBindGroupLayout;
  createPipelineLayout(descriptor: { bindGroupLayouts: GPUBindGroupLayout[] }): GPUPipelineLayout;
  createComputePipelineAsync(descriptor: {
    layout: GPUPipelineLayout;
    compute: GPUProgrammableStage;
  }): Promise<GPUComputePipeline>;
  createRenderPipelineAsync(descriptor: {
    layout: "auto";
    vertex: GPUProgrammableStage;
    fragment: GPUProgrammableStage & { targets: { format: string }[] };
  }): Promise<GPURenderPipeline>;
  createBindGroup(descriptor: {
    layout: GPUBindGroupLayout;
    entries: { binding: number; resource: GPUBufferBinding }[];
  }): GPUBindGroup;
  createCommandEncoder(): GPUCommandEncoder;
  destroy(): void;
}

interface GPUQueue {
  writeBuffer(buffer: GPUBuffer, offset: number, data: ArrayBufferView): void;
  submit(commands: GPUCommandBuffer[]): void;
  onSubmittedWorkDone(): Promise<void>;
}

interface GPUBuffer {
  readonly size: number;
  mapAsync(mode: number): Promise<void>;
  getMappedRange(): ArrayBuffer;
  destroy(): void;
}

interface GPUTexture {
  createView(): GPUTextureView;
  destroy(): void;
}

interface GPUCommandEncoder {
  beginComputePass(): GPUComputePassEncoder;
  beginRenderPass(descriptor: {
    colorAttachments: { view: GPUTextureView; loadOp: "clear"; storeOp: "store" }[];
  }): GPURenderPassEncoder;
  copyBufferToBuffer(from: GPUBuffer, fromOffset: number, to: GPUBuffer, toOffset: number, size: number): void;
  copyTextureToBuffer(
    from: { texture: GPUTexture },
    to: { buffer: GPUBuffer; bytesPerRow: number },
    size: [number, number],
  ): void;
  finish(): GPUCommandBuffer;
}

interface GPUComputePassEncoder {
  setPipeline(pipeline: GPUComputePipeline): void;
  setBindGroup(index: number, group: GPUBindGroup, dynamicOffsets: number[]): void;
  dispatchWorkgroups(width: number, height: number): void;
  end(): void;
}

interface GPURenderPipeline {
  getBindGroupLayout(index: number): GPUBindGroupLayout;
}

interface GPURenderPassEncoder {
  setPipeline(pipeline: GPURenderPipeline): void;
  setBindGroup(index: number, group: GPUBindGroup): void;
  draw(vertices: number): void;
  end(): void;
}

interface GPUCanvasContext {
  configure(configuration: { device: GPUDevice; format: string; alphaMode: "opaque" }): void;
  getCurrentTexture(): GPUTexture;
}
