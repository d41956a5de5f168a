"""Many workers, some of which die. These stand in for Ray's, which `make release-check-batch` runs."""

import os
import random
import shutil
import socket
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import pytest

import sfumato
from sfumato.batch import _bundles, _ray
from sfumato.batch._dispatch import ATTEMPTS, Dispatcher
from sfumato.batch._places import Node, Place, places_in
from sfumato.batch._setup import Setup
from sfumato.batch._tasks import Task
from sfumato.batch._worker import Worker


class Job:
    """Image i is the byte i. `fate` is called with the worker's place and i, or None at its start, and may raise."""

    def __init__(self, images, fate):
        self.fate, self.images, self.errors, self.warnings = fate, [], {}, []
        self.tasks = [Task(index, f"{index}.png", "", {"seed": index}, {}) for index in range(images)]

    def run(self, workers):
        def hire(place, check):
            worker = Worker(check)
            worker.open = lambda *_: self.fate(place.node, None) or []
            worker.draw = lambda settings, _: self.fate(place.node, settings["seed"]) or (bytes([settings["seed"]]), [])
            return nullcontext(worker)

        places = [Place(node=str(index)) for index in range(workers)]
        Dispatcher(Setup.of("demo", {}, [], False), self.tasks, hire, self).run(places)
        return self

    def drawn(self, task, png):
        assert png == bytes([task.line])
        self.images.append(task.line)

    def failed(self, task, error):
        self.errors[task.line] = str(error)

    def warn(self, text, line=None):
        self.warnings.append(text)


def die_if(condition):
    if condition:
        raise sfumato.ResourceError("it died.")


@pytest.mark.parametrize("seed", range(10))
def test_whichever_workers_die_each_image_is_drawn_once(seed):
    chance = random.Random(seed)
    deaths = Counter(chance.sample(range(200), 2) * (ATTEMPTS - 1) + chance.sample(range(200, 250), 2))

    def fate(place, image):
        deaths[image] -= 1
        die_if(deaths[image] >= 0)

    job = Job(250, fate).run(chance.randint(1, 8))
    assert (sorted(job.images), job.errors) == (list(range(250)), {})


def test_a_row_that_kills_every_worker_is_given_up():
    job = Job(5, lambda place, image: die_if(image == 1)).run(2)
    assert (sorted(job.images), job.errors) == ([0, 2, 3, 4], {1: "it failed 3 times: it died."})


def test_a_place_where_no_worker_starts_is_left_empty():
    job = Job(20, lambda place, image: die_if(place == "0")).run(2)
    assert (sorted(job.images), job.errors) == (list(range(20)), {})


@pytest.mark.parametrize("starts", [False, True])
def test_the_job_stops_soon_if_no_place_works(starts):
    calls = []
    job = Job(200, lambda place, image: calls.append(image) or die_if(image is not None or not starts))
    with pytest.raises(sfumato.ResourceError, match="it died"):
        job.run(2)
    assert len(calls) == (20 if starts else 6)


def test_a_full_disk_stops_the_job():
    job = Job(200, lambda place, image: None)
    job.drawn = lambda task, png: die_if(True)
    with pytest.raises(sfumato.ResourceError):
        job.run(3)
    assert job.warnings == []


def test_a_model_reaches_a_machine_that_lacks_it_once(program, monkeypatch, tmp_path):
    monkeypatch.setattr(_bundles, "_PIECE_BYTES", 1 << 20)
    shutil.copytree(program.parent.parent / "share/sfumato/demo", "toy-turbo")
    setup = Setup.of("toy-turbo", {}, [], False)
    ((path, bundle),) = setup.bundles.items()
    pieces = list(bundle.pieces())

    def picture(worker):
        worker.open(setup, 1)
        return worker.draw({"prompt": "star", "width": 32, "height": 32}, {})

    near, cut_short, far, later = (Worker() for _ in range(4))
    assert not near.offer(path, bundle)
    expected = picture(near)
    # Another model at the same path must not be taken for it.
    max((file for file in tmp_path.rglob("*") if file.is_file()), key=os.path.getsize).write_text("other")

    assert cut_short.offer(path, bundle)
    cut_short.receive(*pieces[0])
    with pytest.raises(sfumato.InputError, match="changed while it was sent"):
        cut_short.keep()
    assert far.offer(path, bundle)
    for piece in pieces:
        far.receive(*piece)
    far.keep()
    assert not later.offer(path, bundle)
    assert picture(far) == picture(later) == expected


def test_a_file_travels_with_its_sidecar_and_a_folder_without_its_history():
    Path("folder/.git").mkdir(parents=True)
    for name in ("v2.1.ckpt", "v2.1.yaml", "other.ckpt", ".git/pack"):
        Path("folder", name).touch()
    Path("folder/circle").symlink_to(".")
    assert sorted(_bundles.Bundle.at(Path("folder/v2.1.ckpt").absolute()).files) == ["v2.1.ckpt", "v2.1.yaml"]
    assert sorted(_bundles.Bundle.at(Path("folder").absolute()).files) == ["other.ckpt", "v2.1.ckpt", "v2.1.yaml"]


CPUS = [Node("head", 0, 0), Node("big", 16, 0), Node("small", 4, 0)]
GPUS = [Node("head", 2, 0), Node("big", 16, 2)]


@pytest.mark.parametrize(
    ("nodes", "device", "workers", "threads", "expected"),
    [
        (CPUS, "", None, None, [Place(16, 16, node="big"), Place(4, 4, node="small")]),
        (CPUS, "", 5, None, [Place(4, 4, node="big")] * 4 + [Place(4, 4, node="small")]),
        (CPUS, "", 99, None, [Place(1, 1, node="big")] * 16 + [Place(1, 1, node="small")] * 4),
        (CPUS, "", None, 8, [Place(8, 8)] * 2),
        (CPUS, "", 9, 32, [Place(32, 32)] * 9),
        (GPUS, "", None, None, [Place(gpus=1)] * 2),
        (GPUS, "CUDA", 3, 2, [Place(2, gpus=1)] * 3),
        (GPUS, "cpu", None, None, [Place(2, 2, node="head"), Place(16, 16, node="big")]),
    ],
)
def test_places(nodes, device, workers, threads, expected):
    assert places_in(nodes, device, workers, threads) == expected


@pytest.mark.parametrize(("device", "threads"), [("cuda", None), ("cuda:1", None), ("cpu", 17)])
def test_a_job_that_could_only_wait_is_refused(device, threads):
    with pytest.raises(sfumato.Error):
        places_in(CPUS, device, None, threads)


def test_ray_reports_no_usage_unless_the_user_asks(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    _ray.set_environment(is_local=True)
    assert os.environ == {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    monkeypatch.setattr(os, "environ", {"RAY_USAGE_STATS_ENABLED": "1"})
    _ray.set_environment(is_local=False)
    assert os.environ == {"RAY_USAGE_STATS_ENABLED": "1"}


def test_an_address_where_nothing_listens_is_refused_at_once():
    with socket.socket() as head:
        head.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{head.getsockname()[1]}"
        with pytest.raises(sfumato.ResourceError, match=f"nothing answers at {address}"):
            _ray.check_reachable(address)
        head.listen()
        _ray.check_reachable(address)
