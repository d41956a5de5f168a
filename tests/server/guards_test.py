"""Who may call, and what is refused."""

import base64
import json
import struct
import subprocess
import zlib

import openai
import pytest
import webuiapi
from PIL import Image
from serving import IMG2IMG, PATIENCE, QUICK, TXT2IMG, file_of, serving

KEY = "sésame:1"
OPTIONS = "/sdapi/v1/options"


@pytest.fixture(scope="module")
def guarded(program, tmp_path_factory):
    key_file = tmp_path_factory.mktemp("key") / "key.txt"
    # As Notepad saves it.
    key_file.write_bytes(f"\ufeff{KEY}\r\n".encode())
    allowed = "--allow-host", "Studio.example", "--allow-origin", "https://friend.example/"
    with serving(program, "-m", "demo", "--api-key-file", key_file, *allowed) as running:
        yield running


def refusal_of(program, *flags):
    done = subprocess.run([program, "serve", *flags], capture_output=True, text=True, timeout=PATIENCE)
    return done.returncode, done.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--model is needed"),
        ("-m demo --host 0.0.0.0", "needs a key"),
        ("-m demo --host ::", "needs a key"),
        # This address is for documentation, so no machine has it. To get as far as that, the rest was allowed.
        ("-m demo --host 192.0.2.1 --no-api-key", "cannot listen"),
        ("-m demo --host 192.0.2.1 --api-key secret", "cannot listen"),
        ("-m demo --api-key secret --no-api-key", "only one of"),
        ("-m demo --api-key=\t", "is empty"),
        ("-m demo --port 70000", "--port 70000 is out of range"),
        ("-m demo --max-queue -1", "--max-queue -1 is out of range"),
        ("-m demo --allow-origin *", "is not a site"),
        ("--models-dir no-such-folder", "is not a folder"),
        ("-m demo --port 0 --precision f16", "is for GPUs"),
    ],
)
def test_bad_starts(program, flags, message):
    status, errors = refusal_of(program, *filter(None, flags.split(" ")))
    assert status == 2
    assert message in errors


def test_it_listens_on_loopback_and_alone(program, server):
    host, port = server.url.removeprefix("http://").split(":")
    assert host == "127.0.0.1"
    status, errors = refusal_of(program, "-m", "demo", "--port", port)
    assert status == 1
    assert "Choose another --port" in errors


def test_every_route_but_the_public_needs_the_key(guarded):
    public = []
    for path, operations in guarded.contract.document["paths"].items():
        for method, operation in operations.items():
            status = guarded.call(method.upper(), path, None).status_code
            assert (status == 401) == (operation.get("security") != []), path
            public += [path] * (status != 401)
    assert sorted(public) == ["/", "/health", "/openapi.json", "/page.css", "/page.js", "/v1/images/files/{name}"]


def test_ways_to_send_the_key(guarded):
    def basic(text):
        return b"Basic " + base64.b64encode(text.encode())

    for right in (f"Bearer {KEY}".encode(), f"bearer  {KEY}".encode(), basic(f"anyone:{KEY}"), basic(KEY)):
        guarded.call("GET", OPTIONS, headers={"Authorization": right})
    for wrong in (b"Bearer", f"Bearer {KEY}2".encode(), f"Bearer {KEY[:-1]}".encode(), basic("a:b"), b"Basic !"):
        assert guarded.call("GET", OPTIONS, 401, headers={"Authorization": wrong}).headers["WWW-Authenticate"]
    assert KEY not in guarded.log()


def test_real_clients_send_it(program, monkeypatch):
    monkeypatch.setenv("SFUMATO_API_KEY", "secret")
    with serving(program, "-m", "demo") as server:
        api = webuiapi.WebUIApi(baseurl=server.url + "/sdapi/v1", username="me", password="secret")
        assert api.util_get_model_names() == ["demo"]
        assert openai.OpenAI(base_url=server.url + "/v1", api_key="secret").models.retrieve("demo").id == "demo"
        with pytest.raises(openai.AuthenticationError):
            openai.OpenAI(base_url=server.url + "/v1", api_key="guess").models.list()


def test_host(server, guarded):
    for host in ("localhost:7860", "LOCALHOST.", "127.0.0.1", "[::1]:80"):
        server.call("GET", OPTIONS, headers={"Host": host})
    for host in ("studio.example:7860", "localhost.stranger.example", "127.0.0.1.stranger.example"):
        for path in ("/", OPTIONS):
            assert "--allow-host" in server.call("GET", path, 403, headers={"Host": host}).text
    guarded.call("GET", "/health", headers={"Host": "studio.example:7860"})


def test_origin(server):
    server.call("POST", "/sdapi/v1/interrupt", headers={"Origin": server.url})
    # A form or a plain-text POST needs no leave from the browser.
    for origin in ("https://stranger.example", "null", "http://127.0.0.1:1", server.url + ".stranger.example"):
        headers = {"Origin": origin, "Content-Type": "text/plain"}
        for method in ("POST", "OPTIONS"):
            refused = server.call(method, TXT2IMG, 403, data=json.dumps(QUICK), headers=headers)
            assert "Access-Control-Allow-Origin" not in refused.headers


def test_an_allowed_site_may_call(guarded):
    origin = {"Origin": "https://friend.example"}
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,content-type"}
    leave = guarded.call("OPTIONS", TXT2IMG, 204, headers=origin | asking).headers
    assert leave["Access-Control-Allow-Headers"] == "authorization,content-type"
    for headers in (leave, guarded.call("GET", OPTIONS, 401, headers=origin).headers):
        assert headers["Access-Control-Allow-Origin"] == "https://friend.example"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"width": 2049, "height": 2048}, "--max-pixels"),
        ({"width": 512, "height": 512, "enable_hr": True, "hr_scale": 8}, "4096x4096"),
        ({"steps": 151}, "steps comes to 151, and this server's limit is 150"),
        ({"enable_hr": True, "hr_second_pass_steps": 151}, "hr_second_pass_steps comes to 151"),
        ({"batch_size": 6, "n_iter": 3}, "--max-batch"),
        ({"batch_size": 2**32, "n_iter": 2**32}, "batch_size 4294967296 is out of range"),
        ({"width": 2**32, "height": 2**32}, "width 4294967296 is out of range"),
        ({"width": 0}, "width 0 is out of range"),
        ({"width": 1e300}, "must be a whole number"),
        ({"steps": 2.5}, "steps is 2.5, and must be a whole number"),
        ({"cfg_scale": "nan"}, "must be a number"),
        ({"seed": -2}, "seed is -2"),
        ({"prompt": ["a", "star"]}, "prompt is [...], and must be a string"),
        ({"prompt": "a" * 70_000}, "prompt has 70000 bytes"),
        ({"override_settings": "none"}, "must be an object"),
        ({"sampler_name": "Restart"}, "sampler_name 'Restart' is not one"),
        ({"prompt": "<lora:ink:1>"}, "--lora-dir"),
        ({"init_images": ["x"]}, "Send this to img2img"),
    ],
)
def test_bad_fields(server, fields, message):
    assert message in server.post(TXT2IMG, QUICK | fields, 422)["detail"]


def claiming_size(width, height):
    file = file_of(Image.new("RGB", (1, 1)))
    header = b"IHDR" + struct.pack(">II", width, height) + file[24:29]
    return file[:12] + header + struct.pack(">I", zlib.crc32(header)) + file[33:]


def test_bad_pictures(server, photo):
    for file, message in [
        (b"GIF89a" + bytes(20), "it looks like a GIF"),
        (file_of(photo)[:200], "init_images"),
        (claiming_size(10_000, 10_000), "the limit is 52 megapixels"),
    ]:
        assert message in server.post(IMG2IMG, {"init_images": [base64.b64encode(file).decode()]}, 422)["detail"]
    for images, message in [([], "has 0 pictures"), (["a.png"], "not base 64"), ([server.url], "fetches nothing")]:
        assert message in server.post(IMG2IMG, {"init_images": images}, 422)["detail"]


BAD_BODIES = {
    "empty": b"",
    "cut": b"{",
    "list": b"[]",
    "latin-1": b'{"prompt": "\xff"}',
    "huge number": b'{"steps": 1e999}',
    "deep": b'{"a":' + b"[" * 40 + b"]" * 40 + b"}",
    "wide": b'{"a":[' + b"0," * 10_000 + b"0]}",
    "long key": b'{"' + b"a" * 300 + b'": 0}',
}


@pytest.mark.parametrize("body", BAD_BODIES.values(), ids=BAD_BODIES)
def test_bad_bodies(server, body):
    assert server.call("POST", TXT2IMG, 400, data=body).json()["detail"].startswith("the body ")


def test_a_damaged_form(server):
    cut = b'--edge\r\nContent-Disposition: form-data; name="prompt"\r\n\r\na star'
    for media_type in ("multipart/form-data", "multipart/form-data; boundary=edge"):
        answer = server.call("POST", "/v1/images/edits", 400, data=cut, headers={"Content-Type": media_type})
        assert "the form is damaged" in answer.text


def test_a_long_body_is_refused_however_it_comes(server):
    assert "limit of 1.0 MiB" in server.call("POST", TXT2IMG, 413, data=bytes(20 << 20)).text
    server.call("POST", TXT2IMG, 413, data=(bytes(1 << 16) for _ in range(32)))
    unsent = server.connect()
    unsent.request("POST", TXT2IMG, headers={"Content-Length": str(1 << 40)})
    assert unsent.getresponse().status == 413


def test_prompts_stay_text_in_the_log(server):
    prompt = 'a star\n404 for "GET /": forged\r\x1b[2J\x9b {} %s <b>'
    assert json.loads(server.post(TXT2IMG, QUICK | {"prompt": prompt})["info"])["prompt"] == prompt
    [line] = [line for line in server.log().split("\n") if "forged" in line]
    assert json.loads(line.split(" s: ", 1)[1]) == prompt
    server.post(TXT2IMG, QUICK | {"sampler_name": "x\nDrew\x1b[2J"}, 422)
    server.get("/%1b[2J%0aDrew", 404)
    assert all(line.isprintable() for line in server.log().split("\n"))
    assert not any(line.startswith("Drew\\x1b") for line in server.log().split("\n"))
