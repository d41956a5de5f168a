// The functions that src/web/host.h declares.

import { SfumatoError } from "../shared/errors.js";
import type { Gpu } from "./gpu.js";
import type { Heap } from "./heap.js";
import { type Estimate, PALETTE_FLOATS } from "./preview.js";

/** By path. */
export type Files = ReadonlyMap<string, Blob>;

const [MISSING, FOLDER] = [-1, -2];

export function fileImports(heap: Heap, files: Files) {
  const reader = new FileReaderSync();
  return {
    file_size(at: number, length: number): number {
      const path = heap.text(at, length);
      return (
        files.get(path)?.size ?? ([...files.keys()].some((each) => each.startsWith(`${path}/`)) ? FOLDER : MISSING)
      );
    },
    read_file(at: number, length: number, offset: number, to: number, bytes: number): void {
      const path = heap.text(at, length);
      let piece: ArrayBuffer | undefined;
      try {
        piece = reader.readAsArrayBuffer((files.get(path) as Blob).slice(offset, offset + bytes));
      } catch {
        // Browsers refuse to read a file that has changed since it was chosen.
      }
      if (piece?.byteLength !== bytes) {
        throw new SfumatoError("input", `${path} cannot be read. If it was moved or changed, choose it again.`);
      }
      heap.bytes(to, bytes).set(new Uint8Array(piece));
    },
  };
}

/** In the order of `text::Unicode::Kind`. The last kind is all the rest. */
const KINDS = [/\p{White_Space}/u, /\p{L}/u, /\p{N}/u, /./su];

export function unicodeImports(heap: Heap) {
  return {
    normalize(at: number, length: number, to: number, room: number): number {
      const lowered = Array.from(heap.text(at, length).normalize("NFC"), (each) => each.toLowerCase()).join("");
      const codes = Array.from(lowered, (each) => each.codePointAt(0) as number);
      if (codes.length <= room) heap.words(to, room).set(codes);
      return codes.length;
    },
    to_utf8(at: number, length: number, to: number, room: number): number {
      const text = Array.from(heap.words(at, length), (code) => String.fromCodePoint(code)).join("");
      const bytes = new TextEncoder().encode(text);
      if (bytes.length <= room) heap.bytes(to, room).set(bytes);
      return bytes.length;
    },
    character_kind: (code: number) => KINDS.findIndex((kind) => kind.test(String.fromCodePoint(code))),
  };
}

/** One instance's share of the GPU. */
export class DeviceImports {
  /** Whether the core was last told to wait. */
  isWaiting = false;
  dispatches = 0;
  readonly pipelinesUsed = new Set<number>();
  onEstimate: ((estimate: Estimate) => void) | undefined;
  readonly #buffers = new Map<number, GPUBuffer>();
  /** Never used twice on one device, since bind groups are remembered by them. */
  static #lastBuffer = 0;

  constructor(
    private readonly heap: Heap,
    private readonly gpu: Gpu,
  ) {}

  readonly functions = {
    create_buffer: (bytes: number): number => {
      this.#buffers.set(++DeviceImports.#lastBuffer, this.gpu.allocate(bytes >>> 0));
      return DeviceImports.#lastBuffer;
    },
    destroy_buffer: (buffer: number): void => {
      this.gpu.free(this.#buffer(buffer));
      this.#buffers.delete(buffer);
    },
    create_pipeline: (at: number, length: number, buffers: number, argumentWords: number): number =>
      this.gpu.pipelines.add(this.heap.text(at, length), buffers, argumentWords),
    write_buffer: (buffer: number, offset: number, from: number, bytes: number): void =>
      this.gpu.stream.write(this.#buffer(buffer), offset, this.heap.bytes(from, bytes)),
    read_buffer: (buffer: number, offset: number, to: number, bytes: number): void =>
      this.gpu.stream.read(this.#buffer(buffer), offset, bytes, (read) => this.heap.bytes(to, bytes).set(read)),
    dispatch: (number: number, rangesAt: number, argumentsAt: number, width: number, height: number): void => {
      const pipeline = this.gpu.pipelines.get(number);
      const ranges = this.heap.words(rangesAt, 3 * pipeline.buffers);
      const bindings = { key: ranges.join(), list: () => this.#bindings(ranges) };
      const values = this.heap.words(argumentsAt, pipeline.argumentWords);
      this.gpu.stream.dispatch(pipeline, bindings, values, [width, height]);
      this.pipelinesUsed.add(number);
      ++this.dispatches;
    },
    submit: (): void => this.gpu.stream.submit(),
    is_within: (batches: number): boolean => {
      this.isWaiting = this.gpu.stream.unfinished.size > batches;
      return !this.isWaiting;
    },
    preview: (...values: [number, number, number, number, number, number, number, number]): void => {
      const [latent, prediction, latentWeight, predictionWeight, width, height, channels, palette] = values;
      this.onEstimate?.({
        latent: this.#buffer(latent),
        prediction: this.#buffer(prediction),
        weights: [latentWeight, predictionWeight],
        width,
        height,
        channels,
        palette: this.heap.floats(palette, PALETTE_FLOATS),
      });
    },
  };

  freeAll(): void {
    for (const buffer of this.#buffers.keys()) this.functions.destroy_buffer(buffer);
  }

  #buffer(number: number): GPUBuffer {
    const buffer = this.#buffers.get(number);
    if (!buffer) throw new Error(`there is no buffer ${number}`);
    return buffer;
  }

  #bindings(ranges: Int32Array): GPUBufferBinding[] {
    return Array.from({ length: ranges.length / 3 }, (_, index) => {
      const [buffer = 0, offset = 0, size = 0] = ranges.subarray(3 * index);
      return { buffer: this.#buffer(buffer), offset, size: size >>> 0 };
    });
  }
}
