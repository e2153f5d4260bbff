"""Scores predictions that are stored in the ScanNet benchmark's text format."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bevis_jax.console import progress
from bevis_jax.errors import UserError, some_of
from bevis_jax.formats import benchmark
from bevis_jax.formats.scannet import CLASSES
from bevis_jax.metrics.overlaps import Overlaps
from bevis_jax.metrics.scannet_ap import scannet_ap

_NOT_A_SCAN = "semantic_instance_evaluation.txt"  # The benchmark's own script leaves this.
_THREADS = min(os.cpu_count() or 1, 4)  # More would only wait for the interpreter's lock.


def score_folders(truth: Path, predictions: Path) -> dict[str, Any]:
    true_names, predicted_names = _scan_files(truth), _scan_files(predictions)
    for folder, missing, remedy in (
        (truth, predicted_names - true_names, "Each prediction needs its ground truth."),
        (predictions, true_names - predicted_names, "An empty file says: nothing was found."),
    ):
        if missing:
            raise UserError(f"{folder} lacks {some_of(sorted(missing))}. {remedy}")

    def overlaps(name: str) -> Overlaps:
        semantic, instance = benchmark.read_truth(truth / name, CLASSES)
        prediction = benchmark.read_prediction(predictions / name, len(semantic), CLASSES)
        return Overlaps.between(prediction, semantic, instance)

    return score_scans(overlaps, sorted(true_names))


def score_scans(overlaps: Callable[[Any], Overlaps], scans: Sequence[Any]) -> dict[str, Any]:
    """ScanNet's AP. The scans are counted in threads, and only their counts are kept."""
    pool = ThreadPoolExecutor(_THREADS)
    try:
        pending = [pool.submit(overlaps, scan) for scan in scans]
        counted = [future.result() for future in progress(pending, "scoring", "scan", delay=2)]
    finally:
        pool.shutdown(cancel_futures=True)
    return scannet_ap(counted, CLASSES)


def _scan_files(folder: Path) -> set[str]:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. (An archive must be unzipped first.)")
    names = {path.name for path in folder.glob("[!.]*.txt")} - {_NOT_A_SCAN}
    if not names:
        raise UserError(f"{folder} holds no <scan>.txt files.")
    return names
