"""Runs jobs on Ray: on the one that the command starts, and on two nodes while a worker and then a node are killed.

Usage: check_ray.py BUILD, with a Python that has Ray. It starts itself again in isolation, and will not run outside it.
"""

import importlib.metadata
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import isolation
import PIL.Image

QUICK = ["-W", "32", "-H", "32", "--steps", "8"]
IMAGES = 48
PATIENCE_SECONDS = 300
BAD_LINES = {3: '{"prompt": "a', 7: '{"prompt": "a", "steps": 5000}'}


def check(holds, claim):
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def wait_until(holds, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := holds()):
        if time.monotonic() > deadline:
            sys.exit(f"FAILED: still waiting for {what}")
        time.sleep(0.05)
    return result


def essence(path):
    image = PIL.Image.open(path)
    return image.info["parameters"], image.tobytes()


def workers(doing=""):
    """The process of each, with the id of its node. Only this check's processes can be seen from here."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cmdline").read_bytes().startswith(f"ray::Worker{doing}".encode()):
                parent = (process / "stat").read_text().rpartition(")")[2].split()[1]
                words = Path("/proc", parent, "cmdline").read_text().split("\0")
                found[int(process.name)] = next((word[10:] for word in words if word.startswith("--node_id=")), None)
        except OSError:
            continue
    return found


def busy_worker(nodes, other_than=None):
    def find():
        return next((pid for pid, node in workers(".draw").items() if node in nodes and pid != other_than), None)

    return wait_until(find, "a worker that is drawing")


class Job:
    """Its files are in `store`. The command finds them in `seen`, which for every other process is empty."""

    def __init__(self, build):
        self.store, self.seen = Path("store").absolute(), Path("seen").absolute()
        self.seen.mkdir()
        shutil.copytree(build / "share/sfumato/demo", self.store / "toy")
        PIL.Image.radial_gradient("L").resize((32, 32)).save(self.store / "photo.png")
        lines = [json.dumps({"prompt": "a star", "seed": seed, "name": f"{seed}"}) for seed in range(1, IMAGES)]
        lines.insert(0, json.dumps({"prompt": "a heart", "seed": 1, "name": "0", "init_image": "photo.png"}))
        for number, line in BAD_LINES.items():
            lines.insert(number - 1, line)
        (self.store / "rows.jsonl").write_text("\n".join(lines))

        generate = [build / "bin/sfumato", "generate", "-m", "toy", *QUICK, "--seed", "1", "--json"]
        self.expected = []
        for words in (["-p", "a heart", "-i", "photo.png"], ["-p", "a star", "--count", str(IMAGES - 1)]):
            done = subprocess.run([*generate, *words], cwd=self.store, capture_output=True, check=True)
            self.expected += [essence(self.store / path) for path in json.loads(done.stdout)["images"]]

    def start(self, out, *flags):
        private = ["unshare", "--mount", "sh", "-c", 'mount --bind "$1" "$2" && shift 2 && exec "$@"', "sh"]
        command = [sys.executable, "-m", "sfumato.batch", self.seen / "rows.jsonl", "--out", self.seen / out]
        self.out, self.log = self.store / out, Path(f"{out}.log")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*private, self.store, self.seen, *command, "-m", self.seen / "toy", *QUICK, "--json", *flags],
                stdout=subprocess.PIPE,
                stderr=log,
            )

    def images(self):
        return {path.name: path.stat().st_ino for path in self.out.glob("*.png")}

    def wait_for_images(self, count):
        wait_until(lambda: len(self.images()) >= count or self.process.poll() is not None, f"{count} images")
        if self.process.poll() is not None:
            sys.exit(f"FAILED: the job ended early\n{self.log.read_text()}")
        return self.images()

    def finish(self):
        printed = self.process.communicate(timeout=PATIENCE_SECONDS)[0]
        # What is indented is the log of a dead node, which Ray quotes.
        print(*(f"    {line}" for line in self.log.read_text().splitlines() if line[:1].strip()), sep="\n")
        return self.process.returncode, json.loads(printed or "{}")

    def check_whole(self, skipped=0):
        status, summary = self.finish()
        lines = [error["line"] for error in summary.get("errors", [])]
        check((status, lines) == (2, list(BAD_LINES)), "the two bad rows, and no others, are reported by their lines")
        names = [f"{index}.png" for index in range(IMAGES)]
        check(
            {path.name for path in self.out.iterdir()} == {*names, "sfumato-batch.jsonl"}
            and (summary["drawn"], summary["skipped"]) == (IMAGES - skipped, skipped),
            f"no image is lost or doubled: {IMAGES - skipped} are drawn and {skipped} skipped",
        )
        check([essence(self.out / name) for name in names] == self.expected, "each is the command line's picture")


def check_local(job):
    print("On this machine, stopped midway and run again:")
    job.start("local")
    job.wait_for_images(IMAGES // 4)
    check(len(workers()) == 1, "there is one worker")
    listening = subprocess.check_output(["ss", "--listening", "--tcp", "--numeric", "--no-header"], text=True)
    check(all("127.0.0.1" in line.split()[3] for line in listening.splitlines()), "Ray listens only on loopback")
    job.process.send_signal(signal.SIGTERM)
    check(job.finish()[0] == 130, "SIGTERM ends the job")
    wait_until(lambda: not workers(), "the worker to end")
    before = job.images()
    job.start("local", "--workers", "2")
    job.check_whole(skipped=len(before))
    check(before.items() <= job.images().items(), "no finished image is written again")


def check_cluster(job):
    # `ray start` will not join a second node while Ray is kept to loopback. This is Ray's own way to test with several.
    from ray.cluster_utils import Cluster

    print("On two nodes that see none of the job's files:")
    cluster = Cluster(enable_token_auth=False)
    head = cluster.add_node(num_cpus=1, include_dashboard=False)
    second = cluster.add_node(num_cpus=1)
    both = {head.node_id, second.node_id}
    job.start("cluster", "--address", cluster.address)

    # Workers are held still, so that one cannot finish the job while another starts.
    first = busy_worker(both)
    os.kill(first, signal.SIGSTOP)
    other = busy_worker(both, other_than=first)
    held, victim = (first, other) if workers()[first] == head.node_id else (other, first)
    os.kill(held, signal.SIGSTOP)
    os.kill(victim, signal.SIGCONT)
    job.wait_for_images(IMAGES // 8)
    os.kill(victim, signal.SIGSTOP)
    check(set(workers().values()) == both, "each node has a worker")
    check(len(list(Path(".cache/sfumato/batch").glob("*/"))) == 1, "the model has been sent to them")
    os.kill(victim, signal.SIGKILL)
    replacement = busy_worker({second.node_id}, other_than=victim)
    before = job.wait_for_images(len(job.images()) + IMAGES // 8)
    os.kill(replacement, signal.SIGKILL)
    check(len(before) < IMAGES - 2, "a worker that is killed midway is replaced")
    cluster.remove_node(second, allow_graceful=False)
    os.kill(held, signal.SIGCONT)
    job.check_whole()
    check(job.log.read_text().count("it will be tried again") >= 1, "the loss is reported")
    check(before.items() <= job.images().items(), "with a node gone too, no finished image is written again")
    wait_until(lambda: not workers(), "the workers to end")
    cluster.shutdown()


def main():
    build = Path(sys.argv[1]).resolve()
    if (version := importlib.metadata.version("ray")) != isolation.RAY_VERSION:
        sys.exit(f"Ray {version} is not run, since isolation.py was written for {isolation.RAY_VERSION}.")
    if sys.argv[2:] != ["--isolated"]:
        again = [sys.executable, Path(__file__).resolve(), build, "--isolated"]
        sys.exit(isolation.run(again, PYTHONPATH=str(build / "python"), SFUMATO_DEVICE="cpu"))
    isolation.require()
    job = Job(build)
    check_local(job)
    # The local worker saw the files, as a child of the command.
    check(not Path(".cache/sfumato/batch").exists(), "a model that is already there is not copied")
    check_cluster(job)


if __name__ == "__main__":
    main()
