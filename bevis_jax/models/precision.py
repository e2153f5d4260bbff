"""The type in which the networks compute. Parameters, statistics and losses stay float32."""

from typing import Any

import jax
import jax.numpy as jnp

_FIRST_GPU_WITH_BFLOAT16 = 8.0  # Ampere. Earlier ones, such as Colab's T4, emulate it slowly.


def compute_dtype(precision: str) -> Any:
    """For `config.precision`; "auto" is bfloat16 where the hardware has it."""
    if precision == "auto":
        return jnp.bfloat16 if is_faster_in_bfloat16(jax.local_devices()[0]) else jnp.float32
    return {"float32": jnp.float32, "bfloat16": jnp.bfloat16}[precision]


def is_faster_in_bfloat16(device: Any) -> bool:
    if device.platform == "gpu" and device.device_kind.startswith(("NVIDIA", "Tesla", "Quadro")):
        return float(device.compute_capability) >= _FIRST_GPU_WITH_BFLOAT16
    return device.platform == "tpu"
