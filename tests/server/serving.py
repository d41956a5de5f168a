"""A running `sfumato serve`, its clients, and the command line's pictures to hold it to."""

import base64
import http.client
import io
import json
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import requests
from contract import Contract
from PIL import Image

PATIENCE = 120
TXT2IMG, IMG2IMG = "/sdapi/v1/txt2img", "/sdapi/v1/img2img"
# The same, as a body and as flags.
QUICK = {"prompt": "a red heart", "width": 32, "height": 32, "steps": 2, "seed": 5}
QUICK_FLAGS = ["-p", "a red heart", "-W", 32, "-H", 32, "--steps", 2, "--seed", 5]
# On one thread it finishes no picture for over a minute.
ENDLESS = {"prompt": "a star", "width": 256, "height": 256, "steps": 150, "batch_size": 16}


class Server:
    def __init__(self, process, log):
        self.process = process
        self.log_file = log
        line = process.stdout.readline()
        assert line, self.log()
        self.url = json.loads(line)["url"]
        self.contract = Contract(requests.get(self.url + "/openapi.json", timeout=PATIENCE).json())
        self.pool = ThreadPoolExecutor(8)

    def log(self):
        return self.log_file.read_bytes().decode()

    def call(self, method, path, status=200, **arguments):
        """Every answer is held to the OpenAPI document."""
        hooks = {"response": self.contract.check}
        response = requests.request(method, self.url + path, hooks=hooks, timeout=PATIENCE, **arguments)
        assert status in (None, response.status_code), response.text
        return response

    def get(self, path, status=200, **query):
        return self.call("GET", path, status, params=query).json()

    def post(self, path, body=None, status=200):
        return self.call("POST", path, status, json=body).json()

    def draw(self, **fields):
        return picture_in(self.post(TXT2IMG, QUICK | fields)["images"][0])

    def connect(self):
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE)

    def send(self, path, body):
        """Gives the connection, without waiting for the answer."""
        connection = self.connect()
        connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
        return connection

    def submit(self, name, body):
        """Gives the future of a job's answer, once it is in the queue."""
        answer = self.pool.submit(self.call, "POST", TXT2IMG, None, json=body | {"force_task_id": name})
        until(lambda: (progress := self.progress(name))["active"] or progress["queued"])
        return answer

    def progress(self, name):
        return self.get("/sdapi/v1/progress", id_task=name)

    def interrupt(self, name):
        self.post(f"/sdapi/v1/interrupt?id_task={name}")

    def metrics(self):
        rows = (line.rsplit(" ", 1) for line in self.call("GET", "/metrics").text.splitlines() if line[0] != "#")
        return {name: float(value) for name, value in rows}


@contextmanager
def serving(program, *flags):
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as errors:
        command = [program, "serve", "--port", "0", "--json", *map(str, flags)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process:
            try:
                yield Server(process, log)
                assert process.poll() in (None, 0, 130), log.read_text()
            finally:
                process.kill()


def until(condition):
    end = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < end, "it never came true"
        time.sleep(0.02)
    return result


def file_of(picture, kind="PNG", **saving):
    file = io.BytesIO()
    picture.save(file, kind, **saving)
    return file.getvalue()


def encoded(picture, kind="PNG", **saving):
    return base64.b64encode(file_of(picture, kind, **saving)).decode()


def picture_in(text):
    return Image.open(io.BytesIO(base64.b64decode(text, validate=True)))


def pixels(picture):
    return picture.size, picture.mode, picture.tobytes()


def generate(program, *flags):
    """The command line's pictures. A picture among the flags is saved for it."""
    with tempfile.TemporaryDirectory() as folder:
        words = [str(flag) for flag in flags]
        for index, flag in enumerate(flags):
            if isinstance(flag, Image.Image):
                words[index] = f"{folder}/{index}.png"
                flag.save(words[index])
        command = [program, "generate", "-m", "demo", "--json", "-o", f"{folder}/out.png", *words]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [Image.open(io.BytesIO(Path(path).read_bytes())) for path in json.loads(done.stdout)["images"]]
