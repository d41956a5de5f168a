import type { Gpu } from "./gpu.js";

export type Show = (picture: ImageBitmap) => void;
type Paint = (encoder: GPUCommandEncoder, view: GPUTextureView) => void;

/** Something that the GPU paints on, and that then becomes a bitmap. */
export interface Surface {
  readonly format: string;
  present(width: number, height: number, paint: Paint, show: Show): void;
}

/** The picture never leaves the GPU. */
function canvasSurface({ device, stream }: Gpu): Surface {
  const canvas = new OffscreenCanvas(1, 1);
  const context = canvas.getContext("webgpu");
  if (!context || !navigator.gpu) throw new Error("a worker's canvas has no WebGPU");
  const format = navigator.gpu.getPreferredCanvasFormat();
  context.configure({ device, format, alphaMode: "opaque" });
  return {
    format,
    present(width, height, paint, show) {
      if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
      stream.insert((encoder) => paint(encoder, context.getCurrentTexture().createView()));
      show(canvas.transferToImageBitmap());
    },
  };
}

/** For a software GPU, whose memory is the CPU's anyway. */
function copiedSurface({ device, stream }: Gpu): Surface {
  const format = "rgba8unorm";
  const ROW_ALIGNMENT_PIXELS = 64;
  return {
    format,
    present(width, height, paint, show) {
      const stride = Math.ceil(width / ROW_ALIGNMENT_PIXELS) * ROW_ALIGNMENT_PIXELS;
      const usage = GPUTextureUsage.RENDER_ATTACHMENT | GPUTextureUsage.COPY_SRC;
      const texture = device.createTexture({ size: [width, height], format, usage });
      const size = 4 * stride * height;
      const buffer = device.createBuffer({ size, usage: GPUBufferUsage.COPY_DST | GPUBufferUsage.COPY_SRC });
      stream.insert((encoder) => {
        paint(encoder, texture.createView());
        encoder.copyTextureToBuffer({ texture }, { buffer, bytesPerRow: 4 * stride }, [width, height]);
      });
      stream.read(buffer, 0, size, (bytes) => {
        void createImageBitmap(new ImageData(new Uint8ClampedArray(bytes), stride), 0, 0, width, height).then(show);
        texture.destroy();
        buffer.destroy();
      });
    },
  };
}

/** Unless Chromium also composites with it, painting on a canvas loses a software GPU for the whole page. */
export function openSurface(gpu: Gpu): Surface {
  return gpu.description.software ? copiedSurface(gpu) : canvasSurface(gpu);
}
