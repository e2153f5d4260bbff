"""The Python API: a trained run, applied to scans as they come."""

from pathlib import Path

import numpy as np
from jaxtyping import Int

from bevis_jax import MIN_SCORE, devices
from bevis_jax.console import say
from bevis_jax.errors import UserError
from bevis_jax.files import location
from bevis_jax.formats.cloud import Cloud
from bevis_jax.geometry import surface
from bevis_jax.geometry.boxes import boxes_of
from bevis_jax.geometry.frame import canonical_with_sources
from bevis_jax.geometry.orientation import find_orientation
from bevis_jax.grouping.resolving import resolved
from bevis_jax.prediction import Segmenter
from bevis_jax.result import Result, described
from bevis_jax.runs import BUNDLED, Run
from bevis_jax.scene import NONE, Scene, Segmentation

_LEAST_SIZE = 0.03  # Of the mean of an object's class in training, less on a sparser scan.


def load(workdir: str | Path | None = None) -> "Model":
    """The model in a run directory, or the one that comes with the package."""
    devices.cache_compilations()
    return Model(Run.open(BUNDLED if workdir is None else location(workdir)))


class Model:
    """Call it on a scene. `classes` are the names of its classes, by id."""

    def __init__(self, run: Run) -> None:
        self._run, self.classes = run, run.classes.names
        self._segmenter = Segmenter(run.method(), run.weights(), run.config)

    def __repr__(self) -> str:
        return f"<Model {self._run.folder}: {self._run.config.method}, {len(self.classes)} classes>"

    def __call__(
        self,
        scene: Scene,
        up: str | None = None,
        units: str | None = None,
        min_score: float = MIN_SCORE,
    ) -> Result:
        """Gives every point a class and an object.

        Args:
            scene: From `read_scene`, or a `Scene` of arrays, in any frame.
            up: "+z", "-y" and so on. By default it is worked out from the scan's shape.
            units: "m", "cm", "mm", "ft" or "in". Likewise.
            min_score: Objects with a lower score are left out.
        """
        if not isinstance(scene, Scene):
            raise UserError(
                "A model takes bevis_jax.read_scene(path) or bevis_jax.Scene(xyz, rgb)."
            )
        check_min_score(min_score)
        cloud = scene if isinstance(scene, Cloud) else Cloud(**vars(scene))
        orientation = find_orientation(cloud, up, units, (cloud.up, cloud.units))
        if orientation.assumed:
            flags = (f"--{name}={getattr(orientation, name)}" for name in orientation.assumed)
            say(f"Assumed from its shape: {' '.join(flags)}")
        upright, corner = orientation.apply(self._inputs(cloud)), np.zeros(0, int)
        voxel = self._run.config.data.voxel
        if cloud.faces is not None and (
            count := surface.samples_needed(upright.xyz, cloud.faces, voxel)
        ):
            say(f"The mesh is coarse, so {count:,} points are sampled on its faces.")
            upright, corner = surface.with_samples(upright, cloud.faces, count)

        thinned, source = canonical_with_sources(upright, voxel)
        found = self._objects(thinned, min_score)
        if len(corner):
            _ask_faces(source, corner, found)
        if unusable := np.count_nonzero(source[: len(cloud)] == NONE):
            say(f"{unusable:,} points are not finite or lie far from the rest, and get no label.")
        semantic, instance = _carried(found.semantic, source), _carried(found.instance, source)
        del thinned, source

        # An object may win no vertex of a mesh.
        sizes = np.bincount(instance[: len(cloud)] - NONE, minlength=len(found.scores) + 1)[1:]
        present = np.flatnonzero(sizes)
        if len(present) < len(sizes):
            instance = _carried(np.where(sizes, np.cumsum(sizes > 0) - 1, NONE), instance)
        objects = [
            described(
                self.classes[found.classes[i]],
                float(found.scores[i]),
                int(sizes[i]),
                box,
                orientation,
            )
            for i, box in zip(present, boxes_of(upright.xyz, instance, len(present)), strict=True)
        ]
        objects = [{"id": number} | entry for number, entry in enumerate(objects)]
        shown = Scene(upright.xyz, upright.rgb, semantic=semantic, instance=instance)
        return Result(cloud, shown, self.classes, objects, orientation)

    def _inputs(self, cloud: Cloud) -> Scene:
        """What the model can use of a scan."""
        config, rgb = self._run.config, cloud.varied_rgb()
        if not (config.data.get("colour", True) and self._run.statistics.has_colour):
            rgb = None
        elif rgb is None:
            say("It has no colour, so the model goes by shape alone and may do worse.")
        normals = None if config.refine == "none" else cloud.normals
        return Scene(cloud.xyz, rgb, normals, cloud.segments)

    def _objects(self, thinned: Scene, min_score: float) -> Segmentation:
        run = self._run
        [ranked] = self._segmenter.on_canonical(thinned, [run.config])[1]
        wanted = run.classes.is_object[ranked.classes] & (ranked.scores >= min_score)
        usual = np.nan_to_num(run.statistics.mean_instance_size(thinned=True))
        usual *= min(run.statistics.relative_density(thinned), 1)
        return resolved(ranked, thinned.xyz, wanted, _LEAST_SIZE * usual)


def check_min_score(min_score: float) -> None:
    if not 0 <= min_score <= 1:
        raise UserError(f"--min-score must be from 0 to 1, not {min_score}.")


def _ask_faces(
    source: Int[np.ndarray, " n"], corner: Int[np.ndarray, " samples"], found: Segmentation
) -> None:
    """Gives the vertices, which come first, the sources of the samples around them."""
    vertices = len(source) - len(corner)
    labels = np.where(found.instance == NONE, found.semantic + len(found.scores), found.instance)
    chosen = surface.spokesmen(corner, _carried(labels, source[vertices:]), vertices)
    source[:vertices][chosen != NONE] = source[vertices + chosen[chosen != NONE]]


def _carried(
    labels: Int[np.ndarray, " few"], source: Int[np.ndarray, " n"]
) -> Int[np.ndarray, " n"]:
    return np.append(labels, [NONE]).astype(np.int32)[source]
