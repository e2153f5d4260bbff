"""The CRF's settings: `config.crf`, and the keyword arguments of `bevis_jax.refine`."""

import dataclasses
import math

from bevis_jax.errors import UserError

MODES = ("none", "released", "joint")


@dataclasses.dataclass(frozen=True)
class CrfSettings:
    """Equation numbers are JSIS3D's. `released` reads only the first."""

    candidates: int = 8  # Instances that a point chooses among.
    source_spacing: float = 0.05  # Metres. Points in one such voxel send one message. 0: exact.

    iterations: int = 10
    position_scale: float = 0.2  # lambda_1, in metres.
    normal_scale: float = 0.5  # lambda_2
    colour_scale: float = 0.15  # lambda_3, for colours in 0-1.
    probability_scale: float = 0.3  # theta
    embedding_scale: float = 1.0  # Its square is added to each variance of eq. 10.
    embedding_cap: float = 10.0  # The most that the Gaussian of eq. 10 can cost.

    class_unary_weight: float = 1.0  # Eq. 7
    class_pair_weight: float = 1.0  # Eq. 8
    embedding_weight: float = 1.0  # Eq. 10, the Gaussian.
    size_weight: float = 1.0  # Eq. 10, the size.
    instance_pair_weight: float = 10.0  # Eq. 11
    class_coupling_weight: float = 0.3  # Eq. 12, as it acts on classes.
    instance_coupling_weight: float = 3.0  # Eq. 12, as it acts on instances.


def check_refinement(mode: str, settings: CrfSettings) -> None:
    if mode not in MODES:
        raise UserError(f"refine must be one of {', '.join(MODES)}, not {mode!r}.")
    for name, value in vars(settings).items():
        may_be_zero = name.endswith(("_weight", "_spacing"))
        if not (0 <= value < math.inf and (value > 0 or may_be_zero)):
            wanted = "zero or more" if may_be_zero else "positive"
            raise UserError(f"crf.{name} must be {wanted}, not {value!r}.")
