"""Waiting, progress, cancelling and stopping."""

import re
import signal

import pytest
from serving import ENDLESS, PATIENCE, QUICK, TXT2IMG, picture_in, pixels, serving, until

CANCELLED = 'sfumato_jobs_total{outcome="cancelled"}'


def is_idle(server):
    return server.get("/health") == {"status": "ok", "running": 0, "waiting": 0}


@pytest.fixture
def endless(server):
    """The answer of a job that has the device until the test is over."""
    answer = server.submit("endless", ENDLESS)
    yield answer
    server.interrupt("endless")
    answer.result()
    until(lambda: is_idle(server))


def test_health_metrics_and_progress_answer_meanwhile(server, endless):
    progress = until(lambda: (now := server.get("/sdapi/v1/progress"))["current_image"] and now)
    assert picture_in(progress["current_image"]).size == (32, 32)
    assert (progress["phase"], progress["state"]["sampling_steps"], progress["state"]["job_count"]) == (
        "sample",
        150,
        1,
    )
    assert 0 < progress["progress"] < 1
    assert progress["eta_relative"] > 0
    assert server.get("/sdapi/v1/progress", skip_current_image="true")["current_image"] is None
    assert not server.progress("another")["active"]
    assert server.get("/health") == {"status": "ok", "running": 1, "waiting": 0}
    assert server.metrics()["sfumato_jobs_running"] == 1
    assert not endless.done()


def test_a_full_queue_says_when_to_come_back(server, endless):
    waiting = [server.submit(name, QUICK) for name in ("first", "second")]
    assert [server.progress(name)["queue_position"] for name in ("first", "second")] == [0, 1]
    for path in (TXT2IMG, "/v1/images/generations"):
        assert int(server.call("POST", path, 429, json=QUICK).headers["Retry-After"]) >= 1

    server.interrupt("first")
    assert waiting[0].result().status_code == 499
    assert server.progress("second")["queue_position"] == 0
    server.post("/sdapi/v1/interrupt")
    assert (endless.result().status_code, waiting[1].result().status_code) == (499, 200)


def test_mistakes_do_not_wait_in_the_queue(server, endless):
    for fields in ({"steps": 151}, {"sampler_name": "DDIM", "scheduler": "karras"}, {"prompt": "<lora:ink>"}):
        server.post(TXT2IMG, QUICK | fields, 422)
    assert not endless.done()


def test_hanging_up_cancels(server):
    expected, before = pixels(server.draw()), server.metrics()[CANCELLED]
    running = server.send(TXT2IMG, ENDLESS | {"force_task_id": "running"})
    until(lambda: server.progress("running")["phase"] == "sample")
    waiting = server.send(TXT2IMG, ENDLESS | {"force_task_id": "waiting"})
    until(lambda: server.progress("waiting")["queued"])

    waiting.close()
    until(lambda: not server.progress("waiting")["queued"])
    assert server.progress("running")["active"]
    running.close()
    until(lambda: is_idle(server) and server.metrics()[CANCELLED] == before + 2)
    assert pixels(server.draw()) == expected


def test_an_interrupted_job_keeps_its_finished_pictures(program):
    with serving(program, "-m", "demo", "--max-batch", 10_000, "--threads", 1) as server:
        answer = server.submit("many", QUICK | {"n_iter": 10_000})
        until(lambda: (now := server.progress("many"))["phase"] == "decode" or now["progress"] > 0.01)
        until(lambda: server.progress("many")["phase"] == "sample")
        server.interrupt("many")
        drawn = answer.result().json()
        assert drawn["warnings"] == [f"Interrupted after {len(drawn['images'])} of 10000 pictures."]
        assert pixels(picture_in(drawn["images"][0])) == pixels(server.draw())


def test_sigterm_drains(program):
    with serving(program, "-m", "demo", "--threads", 1) as server:
        running, waiting = server.submit("running", ENDLESS), server.submit("waiting", QUICK)
        server.process.terminate()
        until(lambda: server.get("/health", None)["status"] == "draining")
        server.get("/health", 503)
        server.post(TXT2IMG, QUICK, 503)
        step = server.progress("running")["state"]["sampling_step"]
        until(lambda: server.progress("running")["state"]["sampling_step"] != step)

        server.interrupt("running")
        assert running.result().status_code == 499
        assert picture_in(waiting.result().json()["images"][0]).size == (32, 32)
        assert server.process.wait(PATIENCE) == 0


def test_ctrl_c_cancels(program):
    with serving(program, "-m", "demo", "--threads", 1) as server:
        answers = [server.submit(name, ENDLESS) for name in ("running", "waiting")]
        server.process.send_signal(signal.SIGINT)
        assert [answer.result().status_code for answer in answers] == [499, 499]
        assert server.process.wait(PATIENCE) == 130


def test_metrics_count(server):
    before = server.metrics()
    server.post(TXT2IMG, QUICK | {"batch_size": 2})
    server.get('/no"such\\route', 404)
    gains = {name: value - before.get(name, 0) for name, value in server.metrics().items()}
    assert gains["sfumato_images_total"] == 2
    for name in (
        'sfumato_http_requests_total{route="/sdapi/v1/txt2img",code="200"}',
        'sfumato_http_requests_total{route="other",code="404"}',
        'sfumato_jobs_total{outcome="done"}',
        'sfumato_generation_seconds_bucket{le="+Inf"}',
        "sfumato_queue_wait_seconds_count",
    ):
        assert gains[name] == 1, name
    line = r'# HELP \w+ .+|# TYPE \w+ (counter|gauge|histogram)|\w+(\{\w+="[^"\\]*"(,\w+="[^"\\]*")*\})? [-+.e\d]+'
    assert re.fullmatch(f"(({line})\n)+", server.call("GET", "/metrics").text)
