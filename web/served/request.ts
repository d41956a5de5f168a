// What the page asks of a server, and how that is put in AUTOMATIC1111's terms.

import type { Settings } from "../page/engine.js";
import type { Scaled } from "../page/loras.js";
import { encodePng } from "../shared/png.js";
import { toBase64 } from "./base64.js";
import { type Mark, Mask } from "./mask.js";

/** A picture to start from. */
export interface Photo {
  readonly name: string;
  /** The file, untouched, in base 64. */
  readonly encoded: string;
  /** These three are as the server reads it, so turned as its EXIF says. */
  readonly width: number;
  readonly height: number;
  readonly view: Blob;
}

export interface Redrawing {
  readonly photo: Photo;
  readonly strength: number;
  /** If they leave nothing painted, the whole photo is drawn over. */
  readonly marks: readonly Mark[];
  readonly maskBlur: number;
  readonly onlyMasked: boolean;
}

export interface Request extends Settings {
  readonly loras: readonly Scaled<string>[];
  readonly redrawing: Redrawing | undefined;
}

/** The command line's, where AUTOMATIC1111 has another. */
const MASK_PADDING = 32;

async function redrawingFields({ photo, strength, marks, maskBlur, onlyMasked }: Redrawing): Promise<object> {
  const fields = { init_images: [photo.encoded], denoising_strength: strength };
  const mask = new Mask(photo.width, photo.height, marks);
  if (mask.share === 0) return fields;
  return {
    ...fields,
    mask: await toBase64(await encodePng(mask.width, mask.height, mask.pixels)),
    mask_blur: maskBlur,
    inpaint_full_res: onlyMasked,
    inpaint_full_res_padding: MASK_PADDING,
  };
}

/** It gives the picture that the same settings give on the command line. */
export async function toFields(request: Request, model: string): Promise<object> {
  const tags = request.loras.map(({ source, scale = 1 }) => `<lora:${source}:${scale}>`);
  return {
    prompt: [request.prompt, ...tags].filter(Boolean).join(" "),
    negative_prompt: request.negativePrompt,
    width: request.width,
    height: request.height,
    steps: request.steps,
    cfg_scale: request.guidance,
    seed: request.seed,
    sampler_name: request.sampler,
    scheduler: request.schedule,
    override_settings: { sd_model_checkpoint: model, randn_source: "CPU", CLIP_stop_at_last_layers: request.clipSkip },
    ...(request.redrawing && (await redrawingFields(request.redrawing))),
  };
}
