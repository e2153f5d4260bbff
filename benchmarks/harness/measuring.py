"""One row: choose the peer's fastest variant, compare results, and time the sides in turn."""

import contextlib
import dataclasses
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness.side import Side
from benchmarks.rows import Agreement, Row

FEWEST_PAIRS, MOST_PAIRS = 3, 50


@dataclasses.dataclass(frozen=True)
class Setup:
    package: str  # Holds `rows` and `peers`.
    peers_python: Path
    environment: dict[str, str]
    variant: str | None = None


@dataclasses.dataclass(frozen=True)
class Timings:
    seconds: np.ndarray
    compiling: float | None
    usage: dict


@dataclasses.dataclass(frozen=True)
class Measurement:
    row: Row
    variant: str  # Empty if the peer has only one.
    ours: Timings
    theirs: Timings
    agreement: Agreement

    @property
    def ratios(self):
        return self.theirs.seconds / self.ours.seconds


def measure(setup, topic, index, row):
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as sides:
        inputs_file = Path(folder, "inputs.npz")
        np.savez(inputs_file, **row.inputs())
        inputs = sides.enter_context(np.load(inputs_file))

        def start(python, kind, name):
            module = f"{setup.package}.{kind}.{topic}"
            return sides.enter_context(Side(python, module, name, inputs_file, setup.environment))

        ours = start(sys.executable, "rows", index)
        our_first, our_results = ours.first_call()
        theirs, their_first, agreement = _fastest_variant(
            row,
            lambda: start(setup.peers_python, "peers", row.theirs),
            lambda results: row.agree(our_results, results, inputs),
            setup.variant,
        )

        pairs = [] if row.peer_warms_up else [(ours.call(), their_first)]
        end = time.perf_counter() + row.seconds
        while len(pairs) < FEWEST_PAIRS or (time.perf_counter() < end and len(pairs) < MOST_PAIRS):
            pairs.append((ours.call(), theirs.call()))
        our_calls, their_calls = zip(*pairs, strict=True)
        return Measurement(
            row,
            theirs.variant if len(theirs.variants) > 1 else "",
            _timings(ours, our_first, our_calls, "seconds"),
            _timings(theirs, row.peer_warms_up and their_first, their_calls, _counted(row)),
            agreement,
        )


def _counted(row):
    return "estimate" if row.scaled else "seconds"


def _fastest_variant(row, start, agree, wanted):
    """Its side, its first call, and its agreement, unless another variant disagrees."""
    side = start()
    names = [wanted] if wanted in side.variants else side.variants
    tried, disagreements = [], []
    for name in names:
        side = start() if tried else side
        side.variant = name
        first, results = side.first_call()
        agreement = agree(results)
        if not agreement.holds:
            disagreements.append(agreement)
        seconds = 0
        if len(names) > 1:
            seconds = min(side.call()[_counted(row)] for _ in range(2))
            print(f"  {name}: {seconds:.3g} s, first {first['seconds']:.3g} s", file=sys.stderr)
        tried.append((seconds, side, first, agreement))
        tried.sort(key=lambda trial: trial[0])
        for _, slower, *_ in tried[1:]:
            slower.close()
    _, side, first, agreement = tried[0]
    return side, first, disagreements[0] if disagreements else agreement


def _timings(side, first, calls, counted):
    warm = np.median([call["seconds"] for call in calls])
    compiling = max(first["seconds"] - warm, 0) if first else None
    return Timings(np.array([call[counted] for call in calls]), compiling, side.usage())
