"""The ScanNet benchmark's text formats: ground truth, predictions and submissions."""

import contextlib
import io
import math
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Int
from scipy import sparse

from bevis_jax import files
from bevis_jax.errors import UserError, reading
from bevis_jax.formats.plain_text import plain_columns
from bevis_jax.scene import NONE, Classes, Scene, Segmentation, true_objects

_PER_CLASS = 1000  # A true id is 1000 * class id + object number.
_OUTSIDE, _INSIDE = np.frombuffer(b"0\n1\n", np.uint16)  # The two lines of a mask.


def read_truth(path: Path, classes: Classes) -> tuple[Int[np.ndarray, " n"], Int[np.ndarray, " n"]]:
    """Each vertex's class and instance."""
    with reading(path):
        content = path.read_bytes()
        if _is_prediction_list(content):
            raise UserError(
                "this lists predicted masks, but ground truth is one number for each vertex. "
                "Are --truth and --predictions swapped?"
            )
        ids = _integers(content)
        if 0 < ids.max() < _PER_CLASS:
            raise UserError(
                "this looks like a predicted mask or class labels; "
                "ground truth is 1000 * NYU40 id + object number."
            )
    return _class_indices(ids // _PER_CLASS, classes), ids % _PER_CLASS


def read_prediction(path: Path, vertices: int, classes: Classes) -> Segmentation:
    """The masks that a scan's list names. The format has no class for each vertex."""
    with reading(path):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        entries = [_entry(line, n) for n, line in enumerate(lines, 1) if line.strip()]
    # The benchmark keeps the last entry for a mask that is listed twice.
    listed = {mask: (label, score) for mask, label, score in entries}
    members = [_read_mask(path.parent / mask, vertices) for mask in listed]
    starts = np.cumsum([0, *map(len, members)])
    indices = np.concatenate([np.zeros(0, int), *members])
    labels, scores = np.array(list(listed.values()), float).reshape(-1, 2).T
    return Segmentation(
        semantic=np.full(vertices, NONE),
        masks=sparse.csr_array(
            (np.ones(len(indices), bool), indices, starts), (len(listed), vertices)
        ),
        classes=_class_indices(labels.astype(int), classes),
        scores=scores,
    )


def _entry(line: str, number: int) -> tuple[Path, int, float]:
    try:
        name, label, score = line.split()
        entry = Path(name.replace("\\", "/")), int(float(label)), float(score)
    except ValueError:
        raise UserError(
            f"line {number} is {line[:60]!r}, not 'mask-file class-id confidence'. "
            "Ground truth and semantic predictions do not go in --predictions."
        ) from None
    if entry[0].anchor or ".." in entry[0].parts:
        raise UserError(f"line {number} names a mask outside the predictions' folder.")
    if not math.isfinite(entry[2]):
        raise UserError(f"line {number} has the confidence {score}.")
    return entry


def _read_mask(path: Path, vertices: int) -> Int[np.ndarray, " members"]:
    with reading(path):
        content = path.read_bytes()
        if (members := _plain_members(content, vertices)) is not None:
            return members
        mask = _integers(content)
        if len(mask) != vertices:
            raise UserError(f"it has {len(mask)} lines, but the ground truth has {vertices}.")
        return np.flatnonzero(mask)


def _plain_members(content: bytes, vertices: int) -> Int[np.ndarray, " members"] | None:
    """A submission is thousands of files whose lines are 0 or 1, which need no parser."""
    if len(content) == 3 * vertices:
        content = content.replace(b"\r\n", b"\n")
    if len(content) != 2 * vertices:
        return None
    lines = np.frombuffer(content, np.uint16)
    members = np.flatnonzero(lines != _OUTSIDE)
    return members if (lines[members] == _INSIDE).all() else None


def _is_prediction_list(content: bytes) -> bool:
    fields = content[:1000].partition(b"\n")[0].split()
    return len(fields) == 3 and fields[0].endswith(b".txt")


def _integers(content: bytes) -> Int[np.ndarray, " lines"]:
    if not content or content.isspace():
        raise UserError("it is empty.")
    if columns := plain_columns(content, "int64"):
        return columns[0]
    values = np.loadtxt(io.StringIO(content.decode("utf-8-sig"), newline=None), ndmin=2)
    if values.shape[1] != 1 or not (np.isfinite(values) & (values == values.round())).all():
        raise UserError("each line must hold one whole number.")
    return values[:, 0].astype(np.int64)


def _class_indices(ids: Int[np.ndarray, " n"], classes: Classes) -> Int[np.ndarray, " n"]:
    # Ids are positive, so both ends of the table stand for those outside it.
    index_of = np.full(max(classes.benchmark_ids) + 2, NONE)
    index_of[list(classes.benchmark_ids)] = range(len(classes.benchmark_ids))
    return index_of.take(ids, mode="clip")


@contextlib.contextmanager
def submission(
    folder: files.Location, classes: Classes
) -> Iterator[Callable[[str, Scene, Segmentation], None]]:
    """Yields a function that adds a scan to the two archives, and its truth to `truth/`."""
    benchmark_id = np.array([*classes.benchmark_ids, 0])
    with (
        files.atomically(folder / "submission_instance.zip") as instance_path,
        files.atomically(folder / "submission_semantic.zip") as semantic_path,
        zipfile.ZipFile(instance_path, "w", zipfile.ZIP_DEFLATED) as instance_zip,
        zipfile.ZipFile(semantic_path, "w", zipfile.ZIP_DEFLATED) as semantic_zip,
    ):

        def add(name: str, scene: Scene, prediction: Segmentation) -> None:
            semantic_zip.writestr(f"{name}.txt", _lines(benchmark_id[prediction.semantic]))
            listing = []
            for mask in np.flatnonzero(classes.is_object[prediction.classes]).tolist():
                lines = np.full(len(scene), b"0\n")
                lines[prediction.points_of(mask)] = b"1\n"
                mask_name = f"predicted_masks/{name}_{mask:03d}.txt"
                instance_zip.writestr(mask_name, lines.tobytes())
                label, score = benchmark_id[prediction.classes[mask]], prediction.scores[mask]
                listing.append(f"{mask_name} {label} {float(score)!r}\n")
            instance_zip.writestr(f"{name}.txt", "".join(listing))
            if scene.semantic is not None:
                truth = _true_ids(scene, benchmark_id)
                files.write_text(folder / "truth" / f"{name}.txt", _lines(truth))

        yield add


def _true_ids(scene: Scene, benchmark_id: Int[np.ndarray, " ids"]) -> Int[np.ndarray, " n"]:
    objects, classes = true_objects(*scene.labels())
    number_in_class = np.arange(len(classes)) - np.searchsorted(classes, classes) + 1
    return np.append(_PER_CLASS * benchmark_id[classes] + number_in_class, 0)[objects]


def _lines(values: Int[np.ndarray, " n"]) -> str:
    return "\n".join(map(str, values.tolist())) + "\n"
