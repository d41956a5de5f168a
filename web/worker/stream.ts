import type { Pipeline } from "./pipelines.js";

/** The default `minUniformBufferOffsetAlignment`. */
const ARGUMENT_ALIGNMENT_WORDS = 64;
const ARGUMENT_WORDS = 1024 * ARGUMENT_ALIGNMENT_WORDS;
/** The queue keeps a copy of what is written until its batch is done, so a batch ends at this much. */
const MOST_WRITTEN_BYTES = 16 << 20;

/** Writes, dispatches and reads that take effect in the order given. They are waited for in batches. */
export class Stream {
  /** The batches that are not finished, oldest first. */
  readonly unfinished = new Set<Promise<void>>();
  readonly #argumentBuffer: GPUBuffer;
  readonly #arguments = new Int32Array(ARGUMENT_WORDS);
  readonly #bindGroups = new Map<string, GPUBindGroup>();
  #argumentCount = 0;
  #encoder: GPUCommandEncoder | undefined;
  #pass: GPUComputePassEncoder | undefined;
  #isEmpty = true;
  #writtenBytes = 0;
  #reads: (() => Promise<void>)[] = [];

  constructor(
    private readonly device: GPUDevice,
    private readonly fail: () => void,
  ) {
    const usage = GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST;
    this.#argumentBuffer = device.createBuffer({ size: this.#arguments.byteLength, usage });
  }

  write(to: GPUBuffer, offset: number, bytes: Uint8Array): void {
    // The queue would put it ahead of the commands that it has not been given yet.
    this.#flush();
    this.device.queue.writeBuffer(to, offset, bytes);
    this.#isEmpty = false;
    this.#writtenBytes += bytes.length;
    if (this.#writtenBytes >= MOST_WRITTEN_BYTES) this.submit();
  }

  /** `key` tells these bindings from any others. */
  dispatch(
    pipeline: Pipeline,
    bindings: { key: string; list: () => GPUBufferBinding[] },
    values: Int32Array,
    grid: [number, number],
  ): void {
    if (!pipeline.handle) throw new Error("a kernel was launched before it had compiled");
    const room = Math.ceil(values.length / ARGUMENT_ALIGNMENT_WORDS) * ARGUMENT_ALIGNMENT_WORDS;
    if (this.#argumentCount + room > ARGUMENT_WORDS) this.#flush();
    this.#arguments.set(values, this.#argumentCount);

    const key = `${room}:${bindings.key}`;
    let group = this.#bindGroups.get(key);
    if (!group) {
      const resources = [...bindings.list(), { buffer: this.#argumentBuffer, size: 4 * room }];
      const entries = resources.map((resource, binding) => ({ binding, resource }));
      group = this.device.createBindGroup({ layout: pipeline.layout, entries });
      this.#bindGroups.set(key, group);
    }
    this.#pass ??= this.#encode().beginComputePass();
    this.#pass.setPipeline(pipeline.handle);
    this.#pass.setBindGroup(0, group, [4 * this.#argumentCount]);
    this.#pass.dispatchWorkgroups(...grid);
    this.#argumentCount += room;
  }

  /** The bytes are delivered before the batch counts as finished. */
  read(from: GPUBuffer, offset: number, length: number, deliver: (bytes: Uint8Array) => void): void {
    const skipped = offset % 4;
    const size = Math.ceil((skipped + length) / 4) * 4;
    const staging = this.device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
    this.#encode().copyBufferToBuffer(from, offset - skipped, staging, 0, size);
    this.#reads.push(async () => {
      await staging.mapAsync(GPUMapMode.READ);
      deliver(new Uint8Array(staging.getMappedRange(), skipped, length));
      staging.destroy();
    });
  }

  /** Other commands, which the queue has when this returns. */
  insert(record: (encoder: GPUCommandEncoder) => void): void {
    record(this.#encode());
    this.#flush();
  }

  submit(): void {
    if (this.#isEmpty) return;
    this.#flush();
    const parts = [this.device.queue.onSubmittedWorkDone(), ...this.#reads.map((read) => read())];
    const batch: Promise<void> = Promise.all(parts)
      .catch(this.fail)
      .then(() => void this.unfinished.delete(batch));
    this.unfinished.add(batch);
    this.#isEmpty = true;
    this.#writtenBytes = 0;
    this.#reads = [];
  }

  /** Lets go of every buffer, so that any may be destroyed. */
  release(): void {
    this.#flush();
    this.#bindGroups.clear();
  }

  #encode(): GPUCommandEncoder {
    this.#endPass();
    this.#isEmpty = false;
    this.#encoder ??= this.device.createCommandEncoder();
    return this.#encoder;
  }

  #endPass(): void {
    this.#pass?.end();
    this.#pass = undefined;
  }

  #flush(): void {
    if (!this.#encoder) return;
    this.#endPass();
    this.device.queue.writeBuffer(this.#argumentBuffer, 0, this.#arguments.subarray(0, this.#argumentCount));
    this.device.queue.submit([this.#encoder.finish()]);
    this.#encoder = undefined;
    this.#argumentCount = 0;
  }
}
