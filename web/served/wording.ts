import { asSentence } from "../shared/sentence.js";

/** The server's messages name a request's fields. Here is what the page calls them. */
const LABELS: Readonly<Record<string, string>> = {
  cfg_scale: "guidance",
  clip_skip: "clip skip",
  CLIP_stop_at_last_layers: "clip skip",
  denoising_strength: "strength",
  init_images: "the picture",
  inpaint_full_res: "“Zoom in on the mask”",
  mask_blur: "the soft edge",
  negative_prompt: "the negative prompt",
  sampler_name: "sampler",
  scheduler: "schedule",
};
const FIELDS = new RegExp(`\\b(${Object.keys(LABELS).join("|")})\\b`, "g");

export function forVisitors(text: string): string {
  return asSentence(text.replace(/^image /, "the picture ").replace(FIELDS, (field) => LABELS[field] ?? field));
}
