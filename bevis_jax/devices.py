"""Every `pmap`, how a batch is shared among the devices, and JAX's process-wide settings."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from jaxtyping import Int

from bevis_jax import files, hosts
from bevis_jax.errors import UserError
from bevis_jax.models.norm import DEVICE_AXIS


def describe() -> str:
    kind = jax.local_devices()[0].device_kind
    spread = f" in {hosts.count()} processes" if hosts.count() > 1 else ""
    return f"{jax.device_count()} x {kind}{spread} (JAX {jax.__version__})"


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def require_joined() -> None:
    """The hosts of a TPU slice see one another unasked, and would all write the same files."""
    if jax.process_count() != hosts.count():
        raise UserError(f"This is one of {jax.process_count()} hosts. Add --distributed.")
    hosts.require_same("their number of devices", jax.local_device_count())


def cache_compilations() -> None:
    """Keeps compiled programs between commands, unless the user has chosen a place."""
    if hosts.count() > 1 and jax.default_backend() == "gpu":
        return  # GPU hosts share out the tuning of a program, so all must compile it or none.
    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(files.user_cache() / "xla"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def count_for(batch_size: int) -> int:
    """How many devices can share a batch evenly."""
    if hosts.count() > 1:
        return math.gcd(batch_size, jax.device_count())
    return max(n for n in range(1, jax.local_device_count() + 1) if batch_size % n == 0)


def local_count_for(batch_size: int) -> int:
    """Across hosts every device must take part.

    Those beyond `count_for` repeat the others' shares. That multiplies sums and counts alike.
    """
    return jax.local_device_count() if hosts.count() > 1 else count_for(batch_size)


def places(batch_size: int, pieces: int = 1) -> Int[np.ndarray, " places"]:
    """This host's places in a batch, device by device and, within a device, piece by piece.

    Gradient accumulation takes the pieces in turn. Which places form one depends on no device.
    """
    piece = batch_size // pieces
    shares = np.arange(batch_size).reshape(pieces, count_for(piece), -1).swapaxes(0, 1)
    local = local_count_for(piece)
    return shares[(hosts.index() * local + np.arange(local)) % len(shares)].ravel()


def total(values: Any) -> Any:
    """The sum over devices, inside `over_batch`."""
    return jax.lax.psum(values, DEVICE_AXIS)


def largest(values: Any) -> Any:
    return jax.lax.pmax(values, DEVICE_AXIS)


def over_batch(function: Callable[[Any, Any, Any], Any], batch_size: int) -> Callable[..., Any]:
    """Runs `function(state, constants, share of the batch)` on the devices of all hosts.

    It must return the same on each. The state and the result have no device axis. The batch holds
    this host's `places`. With accumulation, `batch_size` is that of a piece.
    """
    count = local_count_for(batch_size)
    mapped = jax.pmap(function, DEVICE_AXIS, in_axes=(None, None, 0), out_axes=None)
    placed = jax.pmap(lambda state, _: state, DEVICE_AXIS, in_axes=(None, 0), out_axes=None)

    def call(state: Any, constants: Any, batch: Mapping[str, Any]) -> Any:
        if any(isinstance(x, np.ndarray) for x in jax.tree.leaves(state)):
            # As a result would be, or the step would compile again when it is given one.
            state = placed(state, np.zeros(count))
        shares = jax.tree.map(lambda x: x.reshape(count, -1, *x.shape[1:]), batch)
        return mapped(state, constants, shares)

    return call
