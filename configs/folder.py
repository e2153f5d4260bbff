"""Your own labelled files, with your own classes.

bevis-jax --config=folder:small --config.data.root=DIR --config.data.classes=floor,wall,crate

After the colon come a method (sparse, bevis or jsis3d), a size (full or small) or both, as in
folder:bevis,small. docs/own-data.md has the fields.

By the compiler's analysis, a full-size step needs 9.2 GB with the sparse method and 20 classes.
"""

from ml_collections import ConfigDict

from bevis_jax.config import defaults
from bevis_jax.errors import UserError

_METHODS, _SIZES = ("sparse", "bevis", "jsis3d"), ("full", "small")


def get_config(variant: str = "") -> ConfigDict:
    words = variant.split(",") if variant else []
    methods, sizes = ([word for word in words if word in known] for known in (_METHODS, _SIZES))
    if len(methods[:1] + sizes[:1]) != len(words):
        raise UserError(
            f"There is no folder:{variant}. After the colon come a method ({', '.join(_METHODS)}), "
            f"a size ({', '.join(_SIZES)}) or both, as in folder:bevis,small."
        )
    return defaults(method=(methods or _METHODS)[0], source="folder", size=(sizes or _SIZES)[0])
