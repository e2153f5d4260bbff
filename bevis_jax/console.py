"""Messages and progress bars. They go to stderr, which leaves stdout for results."""

import sys
from collections.abc import Iterable
from typing import Any

import tqdm

silent = False  # Of several hosts, only the leader speaks.


def say(message: str) -> None:
    if not silent:
        tqdm.tqdm.write(message, file=sys.stderr)


def progress(items: Iterable[Any], title: str, unit: str, **options: Any) -> tqdm.tqdm:
    # A log file should not get ten lines a second.
    interval = 0.2 if sys.stderr.isatty() else 30
    options |= {"mininterval": interval, "maxinterval": 60, "smoothing": 0.05}
    return tqdm.tqdm(items, title, unit=unit, disable=silent, **options)
