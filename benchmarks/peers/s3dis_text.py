"""An S3DIS room through `numpy.loadtxt`, which checks no colour and stops at a damaged row."""

from pathlib import Path

import numpy as np


def loadtxt(inputs):
    def call():
        tables = [np.loadtxt(path) for path in sorted(Path(inputs["folder"].item()).glob("*.txt"))]
        rows = np.vstack(tables)
        instance = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        return {"xyz": rows[:, :3], "rgb": rows[:, 3:].astype(np.uint8), "instance": instance}

    return {"plain": call}
