"""Workers as Ray's actors. Ray is optional, and is imported only once it is to be used."""

import logging
import os
import re
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

from sfumato.batch._places import Node, Place
from sfumato.batch._worker import Worker
from sfumato.errors import Error, ResourceError

_CHECKING_SECONDS = 0.2
_CONNECTING_SECONDS = 10
_PATIENCE_SECONDS = 60
# Results are small, and a model passes through a piece at a time. Ray would set aside a third of the memory.
_LOCAL_STORE_BYTES = 512 << 20


def set_environment(is_local: bool) -> None:
    """Ray reads these as it is imported. What the user has set stands."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if is_local:
        # Despite its name, this keeps Ray to the loopback address on Linux too.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")


def check_reachable(address: str) -> None:
    """Ray itself would go on trying for many minutes."""
    if match := re.fullmatch(r"\[?([^/]+?)\]?:(\d{1,5})", address):
        try:
            socket.create_connection((match[1], int(match[2])), _CONNECTING_SECONDS).close()
        except (OSError, UnicodeError) as error:
            raise ResourceError(
                f"nothing answers at {address} ({error}). Check --address, and that `ray start --head` has run there."
            ) from None


def _gist(error: BaseException) -> str:
    """Ray's messages run to pages. The cause starts the last line."""
    return (str(error).strip() or type(error).__name__).splitlines()[-1].partition(". ")[0].rstrip(".")


class Cluster:
    """The one at `address`, or else a new one on this machine. `with` connects to it."""

    def __init__(self, address: str | None, warn: Callable[[str], None]) -> None:
        if address:
            check_reachable(address)
        set_environment(is_local=not address)
        import ray
        import ray.util.scheduling_strategies

        self._ray, self._address, self._warn = ray, address, warn

    def __enter__(self) -> "Cluster":
        local = {} if self._address else {"include_dashboard": False, "object_store_memory": _LOCAL_STORE_BYTES}
        try:
            self._ray.init(self._address or "local", logging_level=logging.ERROR, log_to_driver=False, **local)
        except Exception as error:
            self._ray.shutdown()
            failure = f"connect to {self._address}" if self._address else "start"
            advice = "Check --address" if self._address else "To draw in this process, give --no-ray"
            raise ResourceError(f"Ray cannot {failure}: {_gist(error)}. {advice}.") from None
        self._actor_class = self._ray.remote(Worker)
        return self

    def __exit__(self, *_: object) -> None:
        self._ray.shutdown()

    def nodes(self) -> list[Node]:
        return [
            Node(node["NodeID"], int(node["Resources"].get("CPU", 0)), int(node["Resources"].get("GPU", 0)))
            for node in self._ray.nodes()
            if node["Alive"]
        ]

    @contextmanager
    def hire(self, place: Place, check: Callable[[], None]) -> Iterator[Worker]:
        # Soft, so that if the node dies, its place goes to any other that has room.
        on_node = place.node and self._ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(place.node, True)
        actor = self._actor_class.options(
            num_cpus=place.cpus, num_gpus=place.gpus, scheduling_strategy=on_node or "DEFAULT"
        ).remote()
        try:
            yield cast(Worker, _Proxy(lambda name, *arguments: self._call(actor, name, arguments, check)))
        finally:
            with suppress(self._ray.exceptions.RayError):
                self._ray.kill(actor)

    def _call(self, actor: Any, name: str, arguments: tuple[object, ...], check: Callable[[], None]) -> Any:
        # `version` is the first call, which waits until there is room for the actor.
        overdue = time.monotonic() + _PATIENCE_SECONDS if name == "version" else float("inf")
        try:
            result = getattr(actor, name).remote(*arguments)
            while not self._ray.wait([result], timeout=_CHECKING_SECONDS)[0]:
                check()
                if time.monotonic() > overdue:
                    self._warn("a worker is waiting for room in the cluster. If it is shared, give fewer --threads.")
                    overdue = float("inf")
            return self._ray.get(result)
        except self._ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), Error):
                raise cause from None
            if "No module named 'sfumato'" in str(error):
                raise ResourceError("a node lacks Sfumato. Install it in the Python that runs Ray there.") from None
            raise ResourceError(f"its worker was lost. Ray says: {_gist(error)}.") from None


class _Proxy:
    """Has a Worker's methods."""

    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return lambda *arguments: self._call(name, *arguments)
