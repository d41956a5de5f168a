"""Writes tests/text/reference.json: the ids that transformers' CLIPTokenizer gives, with each padding token."""

import json
import random
from pathlib import Path
from typing import Any

from tokenizers.pre_tokenizers import ByteLevel
from transformers import AddedToken, CLIPTokenizer

ROOT = Path(__file__).resolve().parents[2]
START = "<|startoftext|>"
END = "<|endoftext|>"

PROMPTS = [
    "",
    " \t\r\n ",
    "a lighthouse at dusk",
    "A Photo of an ASTRONAUT riding a horse on Mars.",
    "(masterpiece:1.2), [[blurry]], 8k, 35mm f/1.4, 1girl, <lora:name:0.8>",
    "it's don't we're they've I'm she'll he'd 'salt' o'clock ''s !'s DON'T it’s",
    "wow! wow!!! really?! (!) !a a!b",
    "<|startoftext|>a<|endoftext|>b <|EndOfText|> (<|endoftext|>) <|endoftext",
    "&amp; &lt;b&gt; {0} %s \\n",
    "\ufeffa file with a mark\r\nand two lines\r\n",
    "no\u00a0break\u2003em\u3000wide\u200bzero\u2028line\u0085next\x1fseparator\x00zero",
    "café cafe\u0301 Ångström A\u030a \u212b ﬁ Straße ẞ ǅ",
    "İstanbul ıI ΟΔΥΣΣΕΥΣ Σ",
    "Маяк на закате",
    "夕暮れの灯台、高画質。黄昏的灯塔",
    "해질녘의 등대 \u1112\u1161\u11ab",
    "منارة عند الغسق ١٢٣ מִגְדַּלּוֹר",
    "शाम को प्रकाशस्तंभ ประภาคารยามพลบค่ำ",
    "½ ² Ⅻ ① １２ 2024 3.14",
    "🌅🏠 👩\u200d🚀 🇯🇵 ❤\ufe0f 𝒜𝓇𝓉 𐐀",
    "a" * 70 + " " + "ha" * 30 + " " + "." * 40,
    "word " * 75,
    "word " * 76,
    "灯台" * 40,
]

# Whatever lies next to a boundary in the rules, to be joined at random.
PIECES = [*"as tT'!?.<|>1 \nİΣé\u0301\u0338ß灯ㄱ\u1100\u1161½🌅\u00a0\u00ad", "'re", "'ll", "the", "ing", END]


def make_tokenizer(pad_token: str) -> Any:
    lines = (ROOT / "src/text/clip/merges.txt").read_text(encoding="utf-8").splitlines()
    merges = [tuple(line.split(" ")) for line in lines]
    alphabet = sorted(ByteLevel.alphabet())
    tokens = [*alphabet, *(f"{byte}</w>" for byte in alphabet), *map("".join, merges), START, END]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    # As the published configs have them.
    start, end = (AddedToken(text, normalized=True, special=True) for text in (START, END))
    pad = end if pad_token == END else pad_token
    return CLIPTokenizer(vocab=vocabulary, merges=merges, bos_token=start, eos_token=end, unk_token=end, pad_token=pad)


def main() -> None:
    generator = random.Random(1)
    prompts = PROMPTS + ["".join(generator.choices(PIECES, k=12)) for _ in range(100)]
    tokenizers = {"clip": make_tokenizer(END), "open_clip": make_tokenizer("!")}
    lines = []
    for prompt in prompts:
        ids = {
            name: tokenize(prompt, max_length=77, truncation=True).input_ids for name, tokenize in tokenizers.items()
        }
        lines.append(json.dumps({"prompt": prompt, **ids}, separators=(",", ":")))
    (ROOT / "tests/text/reference.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
