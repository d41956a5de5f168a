"""Callbacks, threads, signals and the end of the process."""

import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
from drawing import QUICK

import sfumato
from sfumato import Pipeline

# Hours of work, so a test that ends has cut it short.
ENDLESS: sfumato.Arguments = {"num_inference_steps": 1000, "num_images_per_prompt": 10000}


def script(body: str) -> list[str]:
    start = f"import sfumato\npipe = sfumato.Pipeline.from_pretrained('demo')\nQUICK, ENDLESS = {QUICK}, {ENDLESS}\n"
    return [sys.executable, "-c", start + textwrap.dedent(body)]


def test_callbacks_hear_of_each_step(pipe: Pipeline) -> None:
    steps: list[int] = []
    previews: list[tuple[int, int]] = []
    progress: list[sfumato.Progress] = []

    def on_step_end(caller: Pipeline, step: int, timestep: object, tensors: dict[str, Any]) -> dict[str, Any]:
        assert caller is pipe
        steps.append(step)
        return tensors

    plain = QUICK | {"num_inference_steps": 3, "seed": 1}
    heard = plain | {
        "callback_on_step_end": on_step_end,
        "on_progress": progress.append,
        "on_preview": lambda image, index, step: previews.append((index, step)),
    }
    assert pipe(["star", "heart"], **heard) == pipe(["star", "heart"], **plain)
    assert steps == [0, 1, 2, 0, 1, 2]
    assert {(0, 1), (0, 2), (1, 1), (1, 2)} <= set(previews)
    assert (progress[-1].image, progress[-1].images) == (2, 2)


@pytest.mark.parametrize(
    ("callback", "raised"),
    [
        (lambda pipe, *_: 1 / 0, ZeroDivisionError),
        (lambda pipe, *_: setattr(pipe, "_interrupt", True), sfumato.Cancelled),
        (lambda pipe, step, timestep, tensors: tensors["latents"], sfumato.InputError),
        (lambda pipe, *_: {"latents": 0}, sfumato.InputError),
        (lambda pipe, *_: pipe("again"), sfumato.InputError),
    ],
)
def test_a_callback_can_end_the_call(pipe: Pipeline, callback: Any, raised: type[Exception]) -> None:
    before = pipe("star", **QUICK | {"seed": 1})
    with pytest.raises(raised):
        pipe("star", **ENDLESS | {"callback_on_step_end": callback})
    assert pipe("star", **QUICK | {"seed": 1}) == before


def test_other_threads_run_during_a_call(pipe: Pipeline) -> None:
    sampling = threading.Event()
    interval = sys.getswitchinterval()
    # A thread now gets the GIL only if another gives it up, which nothing in the callback does.
    sys.setswitchinterval(1000)
    try:
        with ThreadPoolExecutor(1) as pool:
            call = pool.submit(lambda: pipe("star", **ENDLESS | {"callback_on_step_end": lambda *_: sampling.set()}))
            assert sampling.wait(60)
            pipe.cancel()
            assert isinstance(call.exception(), sfumato.Cancelled)
    finally:
        sys.setswitchinterval(interval)


def test_calls_from_several_threads_get_their_own_pictures(pipe: Pipeline) -> None:
    def draw(seed: int) -> sfumato.Output[list[sfumato.Image]]:
        return pipe(f"star {seed}", **QUICK | {"seed": seed})

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(draw, range(6))) == list(map(draw, range(6)))


def test_ctrl_c_ends_the_call_and_not_the_pipeline() -> None:
    body = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            pipe("star", **ENDLESS, callback_on_step_end=lambda _, step, *__: step or print("sampling", flush=True))
        except KeyboardInterrupt:
            print(pipe("star", **QUICK).images[0].size)
    """
    with subprocess.Popen(script(body), stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout and child.stdout.readline() == "sampling\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0].endswith("(64, 64)\n")
        finally:
            child.kill()
    assert child.returncode == 0


def test_python_exits_cleanly_while_a_daemon_thread_draws() -> None:
    body = """
        import threading
        sampling = threading.Event()
        arguments = ENDLESS | {"callback_on_step_end": lambda *_: sampling.set()}
        threading.Thread(target=pipe, args=["star"], kwargs=arguments, daemon=True).start()
        sampling.wait()
    """
    done = subprocess.run(script(body), capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_forked_child_must_open_its_own() -> None:
    body = """
        import os
        pipe("star", **QUICK)
        if os.fork() == 0:
            try:
                pipe("star", **QUICK)
            except sfumato.InputError:
                pipe = sfumato.Pipeline.from_pretrained("demo")
                print(pipe("star", **QUICK).images[0].size)
        else:
            print(os.wait()[1])
    """
    assert subprocess.check_output(script(body), text=True, timeout=60) == "(64, 64)\n0\n"


def test_drawing_imports_neither_torch_nor_numpy() -> None:
    body = "import sys; pipe('star', **QUICK); print({'torch', 'numpy'} & sys.modules.keys())"
    assert subprocess.check_output(script(body), text=True) == "set()\n"
