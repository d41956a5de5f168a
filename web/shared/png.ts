// TypeScript has no declaration of it.
declare class CompressionStream {
  constructor(format: "deflate");
  readonly readable: ReadableStream<Uint8Array>;
  readonly writable: WritableStream<Uint8Array>;
}

const SIGNATURE = Uint8Array.of(0x89, 0x50, 0x4e, 0x47, 0x0d, 0x0a, 0x1a, 0x0a);
const CRC_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; ++bit) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});

function latin1(text: string): Uint8Array {
  return Uint8Array.from(text, (character) => character.charCodeAt(0));
}

function bigEndian(value: number): Uint8Array {
  return Uint8Array.of(value >>> 24, value >>> 16, value >>> 8, value);
}

function chunk(type: string, ...parts: Uint8Array[]): Uint8Array[] {
  const checked = [latin1(type), ...parts];
  let crc = ~0;
  for (const part of checked) for (const byte of part) crc = (CRC_TABLE[(crc ^ byte) & 255] as number) ^ (crc >>> 8);
  return [bigEndian(parts.reduce((sum, part) => sum + part.length, 0)), ...checked, bigEndian(~crc)];
}

/** As image/png.h has it: tEXt when Latin-1 can hold the text, else iTXt. Neither can hold a zero. */
function textChunk(parameters: string): Uint8Array[] {
  const text = parameters.replaceAll("\0", " ");
  if (!/[\u0100-\uffff]/.test(text)) return chunk("tEXt", latin1(`parameters\0${text}`));
  return chunk("iTXt", new TextEncoder().encode(`parameters\0\0\0\0\0${text}`));
}

/** From RGB pixels, or grey ones. A canvas could do it, but some browsers add noise to what is read from one. */
export async function encodePng(width: number, height: number, pixels: Uint8Array, parameters?: string): Promise<Blob> {
  const [GREY, RGB] = [0, 2];
  const AVERAGE_FILTER = 3;
  const channels = pixels.length / (width * height);
  const stride = width * channels;
  const rows = new Uint8Array((stride + 1) * height);
  for (let y = 0, to = 0; y < height; ++y) {
    rows[to++] = AVERAGE_FILTER;
    for (let x = 0, at = y * stride; x < stride; ++x, ++at) {
      const left = x < channels ? 0 : (pixels[at - channels] as number);
      const above = y === 0 ? 0 : (pixels[at - stride] as number);
      rows[to++] = (pixels[at] as number) - ((left + above) >> 1);
    }
  }
  const deflated = new Blob([rows]).stream().pipeThrough(new CompressionStream("deflate"));
  const parts = [
    SIGNATURE,
    ...chunk("IHDR", bigEndian(width), bigEndian(height), Uint8Array.of(8, channels === 1 ? GREY : RGB, 0, 0, 0)),
    ...(parameters === undefined ? [] : textChunk(parameters)),
    ...chunk("IDAT", new Uint8Array(await new Response(deflated).arrayBuffer())),
    ...chunk("IEND"),
  ];
  return new Blob(parts, { type: "image/png" });
}
