"""Draws and captions the pictures that the demo model learns from."""

import functools
import math
import random
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

COLOURS = {
    "red": (0.90, 0.16, 0.16),
    "orange": (0.98, 0.53, 0.10),
    "yellow": (0.98, 0.86, 0.14),
    "green": (0.20, 0.74, 0.28),
    "blue": (0.16, 0.44, 0.93),
    "purple": (0.60, 0.26, 0.86),
    "pink": (0.99, 0.52, 0.74),
}
SHAPES = ("circle", "square", "triangle", "heart", "star")
BACKGROUNDS = {"white": 0.97, "black": 0.04}
MOODS = ("plain", "happy", "sleepy")

# A shape's own coordinates reach this far from its centre, with y pointing down.
FIELD_REACH = 3.0
FIELD_SAMPLES = 384
FACE_SCALES = {"circle": 1.1, "square": 1.1, "triangle": 0.85, "heart": 1.0, "star": 0.85}
INK = (0.13, 0.07, 0.10)


@dataclass(frozen=True)
class Subject:
    """What a caption can say about a picture."""

    colour: str
    shape: str
    background: str
    mood: str


def random_subject(rng: random.Random) -> Subject:
    mood = rng.choices(MOODS, weights=(4, 3, 3))[0]
    return Subject(rng.choice(list(COLOURS)), rng.choice(SHAPES), rng.choice(list(BACKGROUNDS)), mood)


def _ring(radii: list[float], drop: float = 0.0) -> list[tuple[float, float]]:
    turn = 2 * math.pi / len(radii)
    return [(radius * math.sin(i * turn), drop - radius * math.cos(i * turn)) for i, radius in enumerate(radii)]


def _outline(shape: str) -> tuple[list[tuple[float, float]], float]:
    """Returns a polygon, and how far to grow it to round its corners."""
    if shape == "circle":
        return _ring([0.5] * 96), 0.45
    if shape == "square":
        return [(-0.72, -0.72), (0.72, -0.72), (0.72, 0.72), (-0.72, 0.72)], 0.13
    if shape == "triangle":
        return _ring([1.08] * 3, drop=0.22), 0.13
    if shape == "star":
        return _ring([1.03, 0.5] * 5, drop=0.06), 0.11
    angles = [i * math.pi / 48 for i in range(96)]
    heights = [13 * math.cos(a) - 5 * math.cos(2 * a) - 2 * math.cos(3 * a) - math.cos(4 * a) for a in angles]
    return [(0.95 * math.sin(a) ** 3, -0.06 * h - 0.1) for a, h in zip(angles, heights, strict=True)], 0.1


@functools.cache
def _distance_field(shape: str) -> Tensor:
    """Tabulates the signed distance to the shape's edge, which is negative inside."""
    corners, rounding = _outline(shape)
    axis = torch.linspace(-FIELD_REACH, FIELD_REACH, FIELD_SAMPLES)
    y, x = torch.meshgrid(axis, axis, indexing="ij")
    distance = torch.full_like(x, math.inf)
    inside = torch.zeros_like(x, dtype=torch.bool)
    for (x0, y0), (x1, y1) in zip(corners, corners[1:] + corners[:1], strict=True):
        dx, dy = x1 - x0, y1 - y0
        along = (((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy)).clamp(0, 1)
        distance = torch.minimum(distance, torch.hypot(x - x0 - along * dx, y - y0 - along * dy))
        if dy != 0:
            inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * dx / dy)
    return torch.where(inside, -distance, distance) - rounding


def _lower_arc(x: Tensor, y: Tensor, radius: float, half_angle: float) -> Tensor:
    angle = torch.atan2(x, y).clamp(-half_angle, half_angle)
    return torch.hypot(x - radius * angle.sin(), y - radius * angle.cos())


def _face(mood: str, x: Tensor, y: Tensor) -> Tensor:
    """Returns the signed distance to the eyes and mouth."""
    from_eye = x.abs() - 0.3
    if mood == "happy":
        eyes = torch.hypot(from_eye, (y + 0.14) * 0.8) - 0.095
        return torch.minimum(eyes, _lower_arc(x, y - 0.04, 0.27, 1.0) - 0.05)
    eyes = _lower_arc(from_eye, y + 0.2, 0.15, 1.15) - 0.045
    return torch.minimum(eyes, torch.hypot(x, y - 0.25) - 0.08)


def _blend(under: Tensor, colour: tuple[float, float, float], cover: Tensor) -> Tensor:
    return torch.lerp(under, torch.tensor(colour).view(3, 1, 1), cover.clamp(0, 1))


def draw(subject: Subject, size: int, rng: random.Random) -> Tensor:
    """Returns a 3 x size x size picture in [-1, 1], with a random place, scale and tilt."""
    scale, tilt = rng.uniform(0.58, 0.7), rng.uniform(-0.2, 0.2)
    axis = (torch.arange(size) + 0.5) * 2 / size - 1
    y, x = torch.meshgrid(
        (axis - rng.uniform(-0.1, 0.02)) / scale, (axis - rng.uniform(-0.1, 0.1)) / scale, indexing="ij"
    )
    u, v = x * math.cos(tilt) + y * math.sin(tilt), y * math.cos(tilt) - x * math.sin(tilt)
    pixel = 2 / size / scale
    places = torch.stack((u, v), dim=-1)[None] / FIELD_REACH
    field = _distance_field(subject.shape)[None, None]
    distance = functional.grid_sample(field, places, padding_mode="border", align_corners=True)[0, 0]

    body = torch.tensor(COLOURS[subject.colour]).view(3, 1, 1)
    rim = torch.exp(distance.clamp(max=0) / 0.16)
    body = body * (1 - rim * (0.16 + 0.1 * y + 0.05 * x).clamp(0, 1) - 0.05 * (y + 0.5).clamp(0, 2))
    body = _blend(body, (1.0, 1.0, 1.0), 0.32 * torch.exp(-((x + 0.3) ** 2 + (y + 0.42) ** 2) / 0.2))
    if subject.mood != "plain":
        face_scale = FACE_SCALES[subject.shape]
        face_y = v - (0.2 if subject.shape == "triangle" else 0.0)
        ink = _face(subject.mood, u / face_scale, face_y / face_scale) * face_scale
        body = _blend(body, INK, 0.5 - ink / (1.3 * pixel))

    backdrop = torch.full((3, size, size), BACKGROUNDS[subject.background])
    backdrop = _blend(backdrop, (0.3, 0.3, 0.3), 0.4 * torch.exp(-((x / 0.75) ** 2) - ((y - 1.15) / 0.11) ** 2))
    return torch.lerp(backdrop, body, (0.5 - distance / (1.3 * pixel)).clamp(0, 1)) * 2 - 1
