"""Holds `sfumato serve` to its promises under load, on loopback and with the demo model."""

import argparse
import base64
import functools
import importlib
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image
from serving import ENDLESS, IMG2IMG, TXT2IMG, encoded, file_of, generate, picture_in, pixels, serving, until

BUILD = Path(__file__).resolve().parents[2] / "build"
CLIENTS = 16
# Fewer than the clients, so that some are told to come back.
QUEUE = 12
STEPS = 2
MOST_GROWTH_MIB = 8
MOST_OVERHEAD = 0.05
PHOTO = Image.radial_gradient("L").resize((32, 32)).convert("RGB")

# What each kind of good request draws, as the command line's flags.
FLAGS = {
    "txt2img": ["-p", "a red heart", "-W", 32, "-H", 32, "--rng", "cuda"],
    "batch": ["-p", "a blue square", "-W", 24, "-H", 16, "--rng", "cuda", "--sampler", "euler-a"],
    "img2img": ["-p", "a green circle", "-i", PHOTO, "--rng", "cuda"],
    "generations": ["-p", "a yellow star", "-W", 16, "-H", 32],
    "edits": ["-p", "a pink triangle", "-i", PHOTO],
}
BAD = [
    (TXT2IMG, 400, {"data": b'{"prompt": "a'}),
    (TXT2IMG, 413, {"data": bytes(2 << 20)}),
    (TXT2IMG, 422, {"json": {"width": 8000, "height": 8000}}),
    (TXT2IMG, 422, {"json": {"restore_faces": True}}),
    # Only the text encoder finds this one out, so it fails on the device's thread.
    (TXT2IMG, 422, {"json": {"prompt": "(" * 100 + "a"}}),
    (TXT2IMG, 404, {"json": {"override_settings": {"sd_model_checkpoint": "another"}}}),
    (IMG2IMG, 422, {"json": {"init_images": [encoded(PHOTO)[:200]]}}),
    ("/v1/images/generations", 400, {"json": {"prompt": "a star", "n": 1000}}),
]
SHARES = {"txt2img": 30, "batch": 5, "img2img": 10, "generations": 15, "edits": 10, "bad": 20, "disconnect": 10}


def good_request(kind, seed):
    fields = {"prompt": FLAGS[kind][1], "seed": seed, "steps": STEPS}
    batch = {"width": 24, "height": 16, "batch_size": 2, "sampler_name": "Euler a"}
    return {
        "txt2img": (TXT2IMG, {"json": fields | {"width": 32, "height": 32}}),
        "batch": (TXT2IMG, {"json": fields | batch}),
        "img2img": (IMG2IMG, {"json": fields | {"init_images": [encoded(PHOTO)]}}),
        "generations": ("/v1/images/generations", {"json": fields | {"size": "16x32"}}),
        "edits": ("/v1/images/edits", {"data": fields, "files": {"image": file_of(PHOTO)}}),
    }[kind]


def plan(requests):
    """Each request's kind and number. No two pictures of a kind share a seed."""
    used, steps = Counter(), []
    for kind in random.Random(0).choices(list(SHARES), list(SHARES.values()), k=requests):
        steps.append((kind, used[kind]))
        used[kind] += 2 if kind == "batch" else 1
    return steps, used


class Load:
    def __init__(self, server, expected):
        self.server = server
        self.expected = expected
        self.outcomes = []
        self.resident_mib = []

    def post(self, path, arguments):
        while (answer := self.server.call("POST", path, None, **arguments)).status_code == 429:
            self.outcomes.append("told to come back")
            time.sleep(int(answer.headers["Retry-After"]))
        return answer

    def draw(self, kind, seed):
        answer = self.post(*good_request(kind, seed))
        if answer.status_code != 200:
            return False
        body = answer.json()
        files = body["images"] if "images" in body else [each["b64_json"] for each in body["data"]]
        return [pixels(picture_in(file)) for file in files] == self.expected[kind][seed : seed + 1 + (kind == "batch")]

    def disconnect(self, number):
        """Amid its body, as soon as that is sent, in the queue, or once it is being drawn."""
        if number % 4 == 0:
            connection = self.server.connect()
            connection.request("POST", TXT2IMG, b'{"prompt": ', {"Content-Length": "1000"})
        else:
            job = ENDLESS | {"width": 128, "height": 128}
            connection = self.server.send(TXT2IMG, job)
            time.sleep([0, 0.05, 0.5][number % 4 - 1])
        connection.close()

    def take(self, step):
        kind, number = step
        if kind == "disconnect":
            self.disconnect(number)
            self.outcomes.append("hung up")
        elif kind == "bad":
            path, status, arguments = BAD[number % len(BAD)]
            self.outcomes.append("refused" if self.post(path, arguments).status_code == status else "WRONG")
        else:
            self.outcomes.append("drawn" if self.draw(kind, number) else "WRONG")
        self.resident_mib.append(self.server.metrics()["process_resident_memory_bytes"] / 2**20)


def verdict(holds, text):
    print(f"{'ok    ' if holds else 'FAILED'} {text}", flush=True)
    return holds


def check_load(program, requests):
    steps, used = plan(requests)
    expected = {
        kind: list(map(pixels, generate(program, *flags, "--steps", STEPS, "--seed", 0, "--count", used[kind] or 1)))
        for kind, flags in FLAGS.items()
    }
    distinct = {picture for pictures in expected.values() for picture in pictures}
    assert len(distinct) == sum(map(len, expected.values())), "two requests could swap their pictures unnoticed"

    with serving(program, "-m", "demo", "--max-queue", QUEUE, "--max-body", "1M") as server:
        load, start = Load(server, expected), time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as clients:
            list(clients.map(load.take, steps))
        seconds = time.perf_counter() - start
        until(lambda: server.get("/health") == {"status": "ok", "running": 0, "waiting": 0})
        jobs = server.metrics()
        server.process.terminate()
        status = server.process.wait()

    outcomes = Counter(load.outcomes)
    done, cancelled = (int(jobs[f'sfumato_jobs_total{{outcome="{how}"}}']) for how in ("done", "cancelled"))
    # The first fifth loads the weights and meets each size.
    fifth = requests // 5
    early, late = statistics.median(load.resident_mib[fifth : 2 * fifth]), statistics.median(load.resident_mib[-fifth:])
    return [
        verdict(
            not outcomes["WRONG"], f"{requests} requests from {CLIENTS} clients in {seconds:.0f} s: {dict(outcomes)}"
        ),
        verdict(done == outcomes["drawn"] and cancelled > 0, f"{done} jobs finished, and {cancelled} were cancelled"),
        verdict(
            late - early <= MOST_GROWTH_MIB, f"MiB resident: {early:.1f} in the second fifth, {late:.1f} in the last"
        ),
        verdict(status == 0, f"exit status after SIGTERM: {status}"),
    ]


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def check_overhead(program, rounds):
    """The library gives bare pixels, in this process. The client gets a PNG, with previews made on the way."""
    prompt = "a happy yellow star on a black background"
    pipe = importlib.import_module("sfumato").Pipeline.from_pretrained("demo")
    with serving(program, "-m", "demo") as server:

        def served(seed):
            connection = server.send(TXT2IMG, {"prompt": prompt, "seed": seed, "steps": 20, "cfg_scale": 7})
            return base64.b64decode(json.load(connection.getresponse())["images"][0])

        def direct(seed):
            return pipe(prompt, seed=seed, rng="cuda", num_inference_steps=20, guidance_scale=7).images[0]

        assert pixels(picture_in(base64.b64encode(served(0)))) == pixels(direct(0))
        pairs = []
        for seed in range(rounds):
            # They take turns at going first.
            seconds = {way: timed(functools.partial(way, seed))[1] for way in (served, direct)[:: (-1) ** seed]}
            pairs.append((seconds[served], seconds[direct]))
    overhead = statistics.median(served / direct for served, direct in pairs) - 1
    alone = statistics.median(direct for _, direct in pairs)
    text = f"the server adds {overhead:.1%} to the library's {alone * 1000:.0f} ms, at 128x128 and 20 steps"
    return [verdict(overhead < MOST_OVERHEAD, text)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=2000, help="0 leaves out the load")
    parser.add_argument("--rounds", type=int, default=60, help="pairs of timings; 0 leaves out the overhead")
    arguments = parser.parse_args()
    sys.path.insert(0, str(BUILD / "python"))
    for name in list(os.environ):
        if name == "SFUMATO_API_KEY" or name.upper().endswith("_PROXY"):
            del os.environ[name]
    with tempfile.TemporaryDirectory() as cache:
        os.environ |= {"SFUMATO_CACHE": cache, "SFUMATO_DEVICE": "cpu", "HF_HUB_OFFLINE": "1"}
        verdicts = check_load(BUILD / "bin/sfumato", arguments.requests) if arguments.requests else []
        verdicts += check_overhead(BUILD / "bin/sfumato", arguments.rounds) if arguments.rounds else []
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
