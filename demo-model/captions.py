"""Describes a picture in varied words, and turns words into rows of a small embedding table."""

import random
from dataclasses import dataclass

from networks import TEXT_POSITIONS
from pictures import BACKGROUNDS, COLOURS, MOODS, SHAPES, Subject

SYNONYMS = {
    "happy": ("smiling",),
    "sleepy": ("sleeping",),
    "circle": ("ball",),
    "purple": ("violet",),
    "white": ("light",),
    "black": ("dark",),
}
# Every other token of CLIP's vocabulary shares the row of UNKNOWN, which the model learns to pass over.
UNKNOWN, START, END = "<unknown>", "<start>", "<end>"
WORDS = (*COLOURS, *SHAPES, *BACKGROUNDS, *MOODS[1:], *(word for words in SYNONYMS.values() for word in words))
ROWS = (*WORDS, UNKNOWN, START, END)
# For each thing that a caption can say, its values. None stands for not saying.
FACTS = ((None, *COLOURS), (None, *SHAPES), (None, *BACKGROUNDS), (None, *MOODS))


@dataclass(frozen=True)
class Caption:
    words: tuple[str, ...]
    facts: tuple[str | None, ...]

    def rows(self) -> list[int]:
        padded = [START, *self.words, *[END] * (TEXT_POSITIONS - 1 - len(self.words))]
        return [ROWS.index(word if word in ROWS else UNKNOWN) for word in padded]

    def labels(self) -> list[int]:
        return [values.index(fact) for values, fact in zip(FACTS, self.facts, strict=True)]


def _phrase(facts: tuple[str | None, ...], rng: random.Random) -> list[str]:
    colour, shape, background, mood = (
        [] if fact in (None, "plain") else [rng.choice((fact, fact, *SYNONYMS.get(fact or "", ())))] for fact in facts
    )
    setting = ["on", "a", *background, "background"] if background else []
    parts = [["a"], mood, colour, shape, setting]
    if rng.random() < 0.3:
        rng.shuffle(parts)
    return [word for part in parts for word in part if word]


def describe(subject: Subject, rng: random.Random) -> Caption:
    """Leaves facts out at random, and one time in eight all of them, which guidance needs."""
    if rng.random() < 0.125:
        return Caption((UNKNOWN,) * rng.choice((0, 0, 0, rng.randrange(1, 30))), (None,) * len(FACTS))
    colour = subject.colour if rng.random() < 0.92 else None
    shape = subject.shape if rng.random() < 0.92 or colour is None else None
    background = subject.background if rng.random() < 0.7 else None
    # The mood is never left out, so that a prompt without one gets no face.
    facts = (colour, shape, background, subject.mood)
    words = _phrase(facts, rng)
    if rng.random() < 0.15:
        words = [word for word in words if word in WORDS]
    for _ in range(rng.choice((0, 0, rng.randrange(6), rng.randrange(60)))):
        words.insert(rng.randrange(len(words) + 1), UNKNOWN)
    return Caption(tuple(words), facts)
