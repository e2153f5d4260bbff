"""The CRF that JSIS3D's authors released: two independent dense fields over hard labels."""

import numpy as np
from jaxtyping import Int
from scipy import sparse

from bevis_jax.crf_settings import CrfSettings
from bevis_jax.geometry.block_sums import side_by_side
from bevis_jax.geometry.frame import best_in_group
from bevis_jax.refinement.lattice import Lattice
from bevis_jax.scene import Scene, masks_of

_ITERATIONS = 5
_POSITION_SCALE, _COLOUR_SCALE = 0.2, 0.04
_SMOOTHNESS_WEIGHT, _APPEARANCE_WEIGHT = 3, 10
_FAINTEST = 0.03  # A label with a smaller share of a point's surroundings is no candidate for it.


class ReleasedCrf:
    def __init__(self, scene: Scene, settings: CrfSettings) -> None:
        self._candidates = settings.candidates
        position = scene.xyz / _POSITION_SCALE
        self._smoothness = Lattice(position)
        self._appearance = Lattice(np.hstack([position, scene.colours() / _COLOUR_SCALE]))

    def smooth_both(
        self, instance: Int[np.ndarray, " n"], semantic: Int[np.ndarray, " n"], classes: int
    ) -> list[np.ndarray]:
        """The instances and the classes."""
        fields = (instance, int(instance.max()) + 1), (semantic, classes)
        return side_by_side(lambda field: self.smooth(*field), fields)

    def smooth(self, label: Int[np.ndarray, " n"], count: int) -> Int[np.ndarray, " n"]:
        """One field, whose labels are in range(count)."""
        pairs = self._plausible_pairs(label, count)
        smoothness, appearance = (x.filter_for(pairs) for x in (self._smoothness, self._appearance))
        point = pairs.indices.astype(np.intp)
        candidate = np.repeat(np.arange(count), np.diff(pairs.indptr))
        # The release's unary is flat for two labels, and forgets the input.
        count = max(count, 3)
        # Against a label that is no candidate. The input label has 0.5, and the others share 0.5.
        odds = prior = np.where(candidate == label[point], count - 1, 1).astype(np.float32)
        for _ in range(_ITERATIONS):
            # Q, less that of a label that is no candidate: a constant moves no softmax.
            q = (odds - 1) / (np.bincount(point, odds - 1) + count).astype(np.float32).take(point)
            odds = prior * np.exp(
                _SMOOTHNESS_WEIGHT * smoothness(q) + _APPEARANCE_WEIGHT * appearance(q)
            )
        return candidate[best_in_group(point, odds.astype(float), len(label))]

    def _plausible_pairs(self, label: Int[np.ndarray, " n"], count: int) -> sparse.csc_array:
        """Points by labels: a point's own, and those with most weight around it."""
        own = masks_of(label, count).T.tocsr()
        weights, nearest = self._smoothness.surroundings(own)
        weights.data *= weights.data > _FAINTEST * weights.sum(axis=1)[weights.tocoo().row]
        weights.eliminate_zeros()
        vertex = weights.tocoo().row
        rank = np.lexsort([-weights.data, vertex]).argsort() - weights.indptr[vertex]
        weights.data = rank < self._candidates - 1
        weights.eliminate_zeros()
        return (weights[nearest] + own).tocsc()
