"""Every exchange between the processes of a `--distributed` command. Alone, each is trivial.

Values travel through JAX's coordination service. Unlike a collective on the devices, it lets a host
wait for as long as the leader prepares data, and lets it hear that another host has given up.
"""

import dataclasses
import io
import json
import os
import re
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from bevis_jax import console, stopping
from bevis_jax.errors import UserError

T = TypeVar("T")

DETECT = "auto"
_POLL_MILLISECONDS = 500
_TRANSFER_MILLISECONDS = 1_800_000
# How long a host that leaves waits for the others. After a signal, the leader is still saving.
_PATIENCE_SECONDS = {"failure": 30, "signal": 600}


@dataclasses.dataclass
class _Membership:
    index: int = 0
    count: int = 1
    client: Any = None
    exchanges: int = 0


_this = _Membership()


def index() -> int:
    return _this.index


def count() -> int:
    return _this.count


def is_leader() -> bool:
    """The leader alone reads and writes the run directory."""
    return _this.index == 0


def join(where: str) -> None:
    """`where` is `DETECT` or "HOST:PORT,PROCESSES,INDEX". It must precede any use of a device."""
    import jax
    from jax._src import distributed

    # Its handler would take SIGTERM from `stopping`.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(**({} if where == DETECT else _by_hand(where)))
    except (ValueError, RuntimeError) as error:
        raise UserError(
            f"--distributed found no cluster: {error}\nUnder Slurm, start it through srun. "
            "Elsewhere, give each process --distributed=HOST:PORT,PROCESSES,INDEX."
        ) from error
    # Not `jax.process_index()`, which on a TPU follows the wiring and not the workers' numbers.
    _this.index, _this.count = distributed.global_state.process_id, jax.process_count()
    _this.client = distributed.global_state.client
    console.silent = not is_leader()


def _by_hand(where: str) -> dict[str, Any]:
    match = re.fullmatch(r"((.+):\d+),(\d+),(\d+)", where)
    if not match:
        raise ValueError(f"{where!r} is not of the form HOST:PORT,PROCESSES,INDEX.")
    address, host, processes, place = match.groups()
    return {
        "coordinator_address": address,
        "num_processes": int(processes),
        "process_id": int(place),
        "cluster_detection_method": "deactivate",
        # JAX would listen on every interface.
        "coordinator_bind_address": address if host in ("localhost", "127.0.0.1") else None,
    }


def share(items: int) -> range:
    """This host's items. The shares follow one another, so gathering them keeps the order."""
    start, stop = (-(-items * host // _this.count) for host in (_this.index, _this.index + 1))
    return range(start, stop)


def gather(value: Any) -> list[Any]:
    """Every host's value, which may hold arrays and whatever JSON can. All hosts must call it."""
    if _this.count == 1:
        return [value]
    _this.exchanges += 1
    own = _key(_this.exchanges, _this.index)
    _this.client.key_value_set_bytes(f"{own}/value", _packed(value))
    _this.client.key_value_set(f"{own}/ready", "1")
    values = [
        value if host == _this.index else _awaited(_key(_this.exchanges, host))
        for host in range(_this.count)
    ]
    if _this.exchanges > 1:  # Each host has come this far, so it has read the exchange before.
        _this.client.key_value_delete(_key(_this.exchanges - 1, _this.index))
    return values


def from_leader(function: Callable[[], Any]) -> Any:
    """Runs on the leader while the others wait, and gives all of them its result."""
    return gather(function() if is_leader() else None)[0]


def leader_first(function: Callable[[], T]) -> T:
    """Runs on every host, but on the others only once the leader has done what is shared."""
    results: list[T] = []
    from_leader(lambda: results.append(function()))
    return results[0] if results else function()


def require_same(subject: str, value: Any) -> None:
    texts = gather(json.dumps(value))
    if differing := [host for host, text in enumerate(texts) if text != texts[0]]:
        raise UserError(f"Hosts 0 and {differing[0]} differ in {subject}.")


def leave(error: BaseException) -> None:
    """Tells the other hosts, which raise at their next exchange, and waits for them to do so."""
    if _this.count == 1:
        return
    stopped = isinstance(error, KeyboardInterrupt)
    message = None if stopped else f"Host {_this.index} stopped: {error}"
    _this.client.key_value_set(f"bevis/left/{_this.index}", json.dumps([time.time(), message]))
    deadline = time.monotonic() + _PATIENCE_SECONDS["signal" if stopped else "failure"]
    while len(_departures()) < _this.count:
        if time.monotonic() > deadline:
            # They are waiting on their devices, and JAX's orderly exit would wait for them.
            sys.stderr.flush()
            os._exit(stopping.exit_status(error))
        time.sleep(0.05)


def _departures() -> list[Any]:
    return [json.loads(text) for _, text in _this.client.key_value_dir_get("bevis/left")]


def _key(exchange: int, host: int) -> str:
    return f"bevis/exchange/{exchange}/{host}"


def _awaited(key: str) -> Any:
    """A timeout also covers the transfer, so the short one is for a key with nothing in it."""
    departures: list[Any] = []
    while True:
        try:
            _this.client.blocking_key_value_get(f"{key}/ready", _POLL_MILLISECONDS)
            break
        except RuntimeError as error:
            if "DEADLINE_EXCEEDED" not in str(error):
                raise
        if departures:
            message = min(departures, key=lambda departure: departure[0])[1]
            raise stopping.exception() if message is None else UserError(message)
        departures = _departures()
    read = _this.client.blocking_key_value_get_bytes
    return _unpacked(read(f"{key}/value", _TRANSFER_MILLISECONDS))


def _packed(value: Any) -> bytes:
    """Not a pickle: whoever can reach the coordinator's port can write these bytes."""
    arrays: list[np.ndarray] = []

    def set_aside(array: Any) -> dict[str, str]:
        arrays.append(np.asarray(array))
        return {"@array": f"arr_{len(arrays) - 1}"}

    text, buffer = json.dumps(value, default=set_aside), io.BytesIO()
    np.savez(buffer, *arrays, text=np.frombuffer(text.encode(), np.uint8))
    return buffer.getvalue()


def _unpacked(content: bytes) -> Any:
    with np.load(io.BytesIO(content)) as arrays:
        text = arrays["text"].tobytes()
        return json.loads(text, object_hook=lambda x: arrays[x["@array"]] if "@array" in x else x)
