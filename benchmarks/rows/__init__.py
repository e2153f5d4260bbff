"""The rows of `make bench`. Each module here is a topic, and lists its `Row`s in `ROWS`.

A topic has two files. `rows/<topic>.py` runs in the project's environment:

    def inputs(points):                    # Called once, in the harness's process.
        return {"xyz": ..., "weights/dense/kernel": ...}

    def ours(inputs):                      # Not timed: move weights to the device, and so on.
        return lambda: {"labels": np.asarray(...)}        # Timed. It must block until done.

    def agree(ours, theirs, inputs):
        same = np.mean(ours["labels"] == theirs["labels"])
        return Agreement(same >= 0.999, f"{same:.2%} of labels")

    ROWS = [Row("Work", "4,096 points", "PyTorch", 2, partial(inputs, 4096), ours, "work", agree)]

`peers/<topic>.py` runs in the peers' environment, and imports nothing of bevis_jax:

    def work(inputs):                      # Not timed.
        return {"eager": lambda: {"labels": ...}, "compiled": lambda: {"labels": ...}}

- Inputs and results are flat dicts of NumPy arrays. Numbers and strings arrive as 0-d arrays.
- Our side and each of the peer's variants get a new process. The fastest variant counts.
- Leave compilation to the first call: its time beyond the median is the compile time.
- The first calls' results are the ones compared, so a training step may update its state.
- Keep imports quick, and do no work on import. Modules named `_*` are not topics.
- `benchmarks.inputs` has scans and trained runs. A PyTorch peer chooses CUDA if there is one;
  the harness synchronises it, and turns off TensorFloat-32 on both sides.

    python -m benchmarks.harness --peers=ENV [TOPIC or TOPIC:WORDS ...]     # See --help.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Arrays = dict[str, np.ndarray]


class Agreement(NamedTuple):
    holds: bool
    measure: str  # A few words for the table, such as "within 2e-6".


@dataclasses.dataclass(frozen=True)
class Row:
    """One line of the table.

    Attributes:
        target: How many times faster than the peer we mean to be.
        theirs: The name of a function in `peers/<topic>.py`.
        agree: Given our results, a variant's results, and the inputs.
        seconds: Pairs of calls are timed for this long, and at least three times.
        peer_warms_up: False for a slow peer with one variant and nothing to compile, whose first
            call is then one of the timed ones.
        scaled: If the peer does only a part of the work, a sentence that says which. Its results
            then include "seconds": its own estimate, made in each call, of the time for the whole.
    """

    work: str
    size: str
    peer: str
    target: float
    inputs: Callable[[], Arrays]
    ours: Callable[[Arrays], Callable[[], Arrays]]
    theirs: str
    agree: Callable[[Arrays, Arrays, Arrays], Agreement]
    seconds: float = 5
    peer_warms_up: bool = True
    scaled: str = ""


def within(tolerance: float) -> Callable[[Arrays, Arrays, Arrays], Agreement]:
    """Each of our results is the peer's, to this share of the peer's largest magnitude."""

    def error(ours: np.ndarray, theirs: np.ndarray) -> float:
        if ours.shape != theirs.shape:
            return np.inf
        theirs = theirs.astype(float)
        return np.abs(ours - theirs).max() / (np.abs(theirs).max() or 1)

    def agree(ours: Arrays, theirs: Arrays, inputs: Arrays) -> Agreement:
        worst = np.max([error(ours[name], theirs[name]) for name in ours])
        return Agreement(bool(worst <= tolerance), f"within {worst:.0e}" if worst else "identical")

    return agree
