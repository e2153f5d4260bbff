"""One side of a row, in either environment: worker MODULE NAME INPUTS

NAME is a row's place in the module's `ROWS`, or a peer's function. Requests and replies are
lines of JSON on the standard streams.
"""

import importlib
import importlib.metadata
import json
import os
import re
import resource
import sys
import time
from pathlib import Path

import numpy as np

_LIBRARIES = {
    "jax": "jax",
    "numpy": "numpy",
    "torch": "torch",
    "sklearn": "scikit-learn",
    "pydensecrf": "pydensecrf2",
    "spconv": "spconv",
}


def _cuda():
    torch = sys.modules.get("torch")
    return torch.cuda if torch and torch.cuda.is_initialized() else None


def _keep_to_float32():
    if torch := sys.modules.get("torch"):
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
    if (jax := sys.modules.get("jax")) and jax.default_backend() != "cpu":
        jax.config.update("jax_default_matmul_precision", "float32")


def peak_bytes():
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Linux's ru_maxrss starts from the parent's peak.
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _accelerator():
    """Its name and peak bytes, if this process has used one."""
    if cuda := _cuda():
        return cuda.get_device_name(), cuda.max_memory_allocated()
    if jax := sys.modules.get("jax"):
        device = jax.local_devices()[0]
        if peak := (device.memory_stats() or {}).get("peak_bytes_in_use"):
            return device.device_kind, peak
    return "", 0


def _usage():
    peak = peak_bytes()
    device, device_peak = _accelerator()
    used = [name for module, name in _LIBRARIES.items() if module in sys.modules]
    versions = {name: importlib.metadata.version(name) for name in used}
    versions = {"Python": sys.version.split()[0], **versions}
    return {"peak": peak, "device": device, "device_peak": device_peak, "versions": versions}


def _timed(call, save_to):
    start = time.perf_counter()
    results = call()
    if cuda := _cuda():
        cuda.synchronize()
    seconds = time.perf_counter() - start
    if save_to:
        np.savez(save_to, **results)
    return {"seconds": seconds, "estimate": float(results.get("seconds", "nan"))}


def main(module_name, name, inputs_file):
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # What libraries print must not mix with the replies.
    module = importlib.import_module(module_name)
    with np.load(inputs_file) as stored:
        inputs = dict(stored)
    if name.isdigit():
        variants = {"ours": module.ROWS[int(name)].ours(inputs)}
    else:
        variants = getattr(module, name)(inputs)
    _keep_to_float32()
    print(json.dumps(list(variants)), file=replies)
    for request in map(json.loads, sys.stdin):
        reply = _timed(variants[request["variant"]], request["save_to"]) if request else _usage()
        print(json.dumps(reply), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
