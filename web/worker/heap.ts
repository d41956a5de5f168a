/** The module's memory. Growing it detaches every view, so each is made when it is used. */
export class Heap {
  memory!: WebAssembly.Memory;
  // A prompt may begin with U+FEFF, which the command line would keep.
  readonly #decoder = new TextDecoder("utf-8", { ignoreBOM: true });

  // Addresses and lengths cross as signed numbers.

  bytes(at: number, length: number): Uint8Array {
    return new Uint8Array(this.memory.buffer, at >>> 0, length >>> 0);
  }

  words(at: number, count: number): Int32Array {
    return new Int32Array(this.memory.buffer, at >>> 0, count);
  }

  floats(at: number, count: number): Float32Array {
    return new Float32Array(this.memory.buffer, at >>> 0, count);
  }

  text(at: number, length: number): string {
    return this.#decoder.decode(this.bytes(at, length));
  }
}
