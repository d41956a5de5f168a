import { asSentence } from "../shared/sentence.js";

/** The core's messages name the command line's flags. Here is what a page has in their place, if anything. */
const REWORDINGS: readonly (readonly [RegExp, string])[] = [
  [/, or another --device| \(which --vae can replace\)|,? or a diffusers folder/g, ""],
  [/ If it works in other tools, `sfumato verify`[^.]*\./g, " If it works in other tools, try compatibility mode."],
  [/Give (one|another) with --vae/g, "Use a checkpoint that has a Stable Diffusion VAE in it"],
  [/Leave out --weights f16, and on a GPU add --precision f32; if this remains, the model is damaged/g, "Use another"],
  [/--weights f16/g, "a smaller model"],
  [/Give a \.safetensors/g, "Choose a .safetensors"],
  [/free some memory/g, "allow more GPU memory"],
  [/lora-\d+\/|, which --json lists|^--lora: /g, ""],
  [/Give its folder with --lora-dir, or its file with --lora/g, "Add its file, or take it out of the prompt"],
  [/--lora/g, "the list of LoRAs"],
  [/Give one with --unet, or give -m a full checkpoint/g, "Choose a full checkpoint"],
  [/, or give --literal-prompt to read it as plain words/g, ""],
  [/--cfg-scale/g, "guidance"],
  [/--(negative-)?prompt/g, "the $1prompt"],
  [/negative-prompt/g, "negative prompt"],
  [/--clip-skip/g, "clip skip"],
  [/--(width|height|steps|sampler|schedule|rng)/g, "$1"],
  // Any other advice that needs a flag.
  [/(?<=\.) [^.]* --[a-z][^.]*\./g, ""],
];

export function forVisitors(text: string): string {
  return asSentence(REWORDINGS.reduce((result, [from, to]) => result.replace(from, to), text));
}
