import type { Gpu } from "./gpu.js";
import { openSurface, type Show } from "./surface.js";

const SOURCE = `
struct Mixing {
  slopes: mat4x4f, middle: vec4f,
  latent_weight: f32, prediction_weight: f32, size: vec2f, channels: f32,
}
@group(0) @binding(0) var<storage> latent: array<f32>;
@group(0) @binding(1) var<storage> prediction: array<f32>;
@group(0) @binding(2) var<uniform> mixing: Mixing;

@vertex fn cover(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
  return vec4f(f32(corner / 2) * 4 - 1, f32(corner % 2) * 4 - 1, 0, 1);
}

fn clean_at(place: vec2f) -> vec4f {
  let pixel = vec2u(clamp(place, vec2f(), mixing.size - 1));
  let first = (pixel.y * u32(mixing.size.x) + pixel.x) * u32(mixing.channels);
  var clean = vec4f();
  for (var channel = 0u; channel < min(u32(mixing.channels), 4); channel++) {
    let at = first + channel;
    clean[channel] = mixing.latent_weight * latent[at] + mixing.prediction_weight * prediction[at];
  }
  return clean;
}

// A latent's finest detail is texture to the VAE, and would only show as speckles.
@fragment fn paint(@builtin(position) place: vec4f) -> @location(0) vec4f {
  let across = clean_at(place.xy - vec2f(1, 0)) + clean_at(place.xy + vec2f(1, 0));
  let down = clean_at(place.xy - vec2f(0, 1)) + clean_at(place.xy + vec2f(0, 1));
  let clean = clean_at(place.xy) / 2 + (across + down) / 8;
  return vec4f((mixing.slopes * clean + mixing.middle).rgb, 1);
}`;

/** In a `pipeline::Palette`. */
export const PALETTE_FLOATS = 20;

/** A `pipeline::Estimate`, and the palette to show it with. */
export interface Estimate {
  readonly latent: GPUBuffer;
  readonly prediction: GPUBuffer;
  readonly weights: readonly [number, number];
  readonly width: number;
  readonly height: number;
  readonly channels: number;
  readonly palette: Float32Array;
}

export type Previewer = (estimate: Estimate, show: Show) => void;

/** It paints a pixel for each of the latent's. */
export async function makePreviewer(gpu: Gpu): Promise<Previewer> {
  const { device } = gpu;
  const surface = openSurface(gpu);
  const module = device.createShaderModule({ code: SOURCE });
  const pipeline = await device.createRenderPipelineAsync({
    layout: "auto",
    vertex: { module, entryPoint: "cover" },
    fragment: { module, entryPoint: "paint", targets: [{ format: surface.format }] },
  });
  const usage = GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST;
  const mixing = device.createBuffer({ size: 4 * (PALETTE_FLOATS + 8), usage });

  return ({ latent, prediction, weights, width, height, channels, palette }, show) => {
    device.queue.writeBuffer(mixing, 0, Float32Array.of(...palette, ...weights, width, height, channels));
    const entries = [latent, prediction, mixing].map((buffer, binding) => ({ binding, resource: { buffer } }));
    const paint = (encoder: GPUCommandEncoder, view: GPUTextureView) => {
      const pass = encoder.beginRenderPass({ colorAttachments: [{ view, loadOp: "clear", storeOp: "store" }] });
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
      pass.draw(3);
      pass.end();
    };
    surface.present(width, height, paint, show);
  };
}
