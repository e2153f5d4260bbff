"""The quick way through text as programs write it: numbers, single spaces, and nothing else."""

import numpy as np


def plain_columns(content: bytes, *types: str) -> list[np.ndarray] | None:
    """None unless each line has a finite number of each type, such as "uint8".

    Other threads run meanwhile.
    """
    import pyarrow  # Slow to import, and most commands read no such file.
    from pyarrow import csv

    if b"x" in content or b"X" in content:  # Arrow would read hexadecimal integers.
        return None
    named = {str(place): pyarrow.type_for_alias(name) for place, name in enumerate(types)}
    try:
        table = csv.read_csv(
            pyarrow.py_buffer(content),
            csv.ReadOptions(column_names=list(named), use_threads=False),
            csv.ParseOptions(delimiter=" ", quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=named, null_values=[]),
            pyarrow.system_memory_pool(),  # Arrow's own pool would keep what is freed.
        )
    except pyarrow.ArrowInvalid:
        return None
    columns = [column.to_numpy() for column in table.columns]
    is_finite = all(np.isfinite(column).all() for column in columns if column.dtype.kind == "f")
    return columns if len(table) and is_finite else None
