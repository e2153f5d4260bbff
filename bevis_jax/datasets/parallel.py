"""Host work done ahead of its use, in threads or in worker processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from typing import Any

import grain
from absl import flags
from ml_collections import ConfigDict

from bevis_jax.config import AUTOMATIC

_MOST_WORKERS_FOR_A_PASS = 8
_SCANS_FOR_A_WORKER = 32  # Fewer would not pay for starting it.


def ahead(
    function: Callable[[Any], Any], items: Sequence[Any], data: ConfigDict, most_workers: int
) -> Generator[Any, None, None]:
    """`function` of each item, in order. Workers get a pickled copy, and touch no device.

    `most_workers` applies where `data.workers` leaves their number open.
    """
    if not items:
        return
    mapped = grain.MapDataset.source(items).map(function)
    workers = min(most_workers, _cores()) if data.workers == AUTOMATIC else data.workers
    if workers:
        # Each worker has a core of its own, so its BLAS should not start a thread for every core.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        flags.FLAGS.mark_as_parsed()  # Grain reads its own absl flags.
        options = grain.MultiprocessingOptions(min(workers, len(items)), per_worker_buffer_size=2)
        results = mapped.to_iter_dataset(grain.ReadOptions(0, 0)).mp_prefetch(options, _follow)
    else:
        results = mapped.to_iter_dataset(grain.ReadOptions(data.threads, 2 * data.threads))
    iterator = results.__iter__()
    try:
        for _ in items:
            yield next(iterator)
    finally:
        iterator.close()


def workers_for(scans: int) -> int:
    """The most that are worth starting for one pass over scans."""
    workers = min(scans // _SCANS_FOR_A_WORKER, _MOST_WORKERS_FOR_A_PASS)
    return workers if workers > 1 else 0


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):  # Under Slurm, this task's own.
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _follow(*_: int) -> None:
    """A worker lives as long as its parent, which needs batches until it has saved."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
