"""bevis-jax: records how it was started, then does as the plan says.

The plan gives each process (named by its --part, or else its index) a step for each start: an exit
status, "train" (until SIGTERM or the file `finish`) or "hang" (ignoring SIGTERM). The default is 0.
"""

import json
import os
import signal
import time
from pathlib import Path

from . import append, entries, shared


def program(words):
    parts = [word.removeprefix("--part=") for word in words if word.startswith("--part=")]
    who = parts[0] if parts else os.environ.get("STAND_IN_PROCESS", "0")
    earlier = sum(start["who"] == who for start in entries(shared() / "starts"))
    steps = json.loads((shared() / "plan").read_text()).get(who, [])
    step = steps[earlier] if earlier < len(steps) else 0
    terminated = []
    signal.signal(signal.SIGTERM, lambda *_: terminated.append(True))

    tree = Path(os.environ["PYTHONPATH"].split(os.pathsep)[0])
    config = Path(words[words.index("--config") + 1].split(":")[0]) if "--config" in words else None
    start = {
        "who": who,
        "words": words,
        "pid": os.getpid(),
        "group": os.getpgrp(),
        "folder": str(Path.cwd()),
        "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
        "platforms": os.environ.get("JAX_PLATFORMS"),
        "extra": (tree.parent / "venv/extra").read_text().strip(),
        "config": config.read_text() if config and config.exists() else None,
        "files": {
            str(file.relative_to(tree)): file.read_text()
            for file in tree.rglob("*")
            if file.is_file() and file.parent.name != "launch"
        },
    }
    print(f"process {who} does {step}", flush=True)
    append(shared() / "starts", start)
    deadline = time.monotonic() + 120
    if "--distributed" in words and not parts:  # As in JAX, nobody goes on until all are there.
        everyone = int(os.environ["STAND_IN_PROCESSES"]) * (earlier + 1)
        while len(entries(shared() / "starts")) < everyone and time.monotonic() < deadline:
            time.sleep(0.01)
    if isinstance(step, int):
        return step
    while not (shared() / "finish").exists() and time.monotonic() < deadline:
        if terminated and step == "train":
            append(shared() / "saves", who)
            return 143
        time.sleep(0.01)
    return 0
