"""Times each row beside its peer. A whole run rewrites the table in docs/performance.md."""

import argparse
import importlib
import os
import pkgutil
import sys
import tempfile
import time
import traceback
from pathlib import Path

from benchmarks import inputs
from benchmarks.harness import table
from benchmarks.harness.measuring import Setup, measure
from benchmarks.harness.side import ROOT
from bevis_jax import files


def _parser():
    parser = argparse.ArgumentParser("python -m benchmarks.harness", description=__doc__)
    parser.add_argument(
        "only",
        nargs="*",
        metavar="TOPIC[:WORDS]",
        help="only these modules of benchmarks/rows, and rows with the words in their work or size",
    )
    parser.add_argument("--peers", type=Path, default=ROOT / ".venv-peers", help="an environment")
    parser.add_argument("--document", type=Path, default=ROOT / "docs/performance.md")
    parser.add_argument("--variant", help="try only this variant of a peer that has it")
    parser.add_argument("--cache", type=Path, help="keep compiled programs here between runs")
    return parser


def chosen_rows(package, only):
    folder = importlib.import_module(f"{package}.rows").__path__
    topics = [module.name for module in pkgutil.iter_modules(folder) if module.name[0] != "_"]
    chosen = {}
    for choice in only or topics:
        topic, _, words = choice.partition(":")
        if topic not in topics:
            sys.exit(f"There is no topic {topic}. These exist: {', '.join(topics)}.")
        rows = {
            (topic, index): row
            for index, row in enumerate(importlib.import_module(f"{package}.rows.{topic}").ROWS)
            if all(word in f"{row.work} {row.size}".lower() for word in words.lower().split())
        }
        if not rows:
            sys.exit(f"No row of {topic} has the words {words!r}.")
        chosen |= rows
    return chosen


def _environment(cache, is_kept):
    return {
        "JAX_ENABLE_COMPILATION_CACHE": str(is_kept),
        "JAX_COMPILATION_CACHE_DIR": str(cache / "xla"),
        "TORCHINDUCTOR_CACHE_DIR": str(cache / "inductor"),
        "TRITON_CACHE_DIR": str(cache / "triton"),
    }


def main(arguments=None, package="benchmarks"):
    flags = _parser().parse_args(arguments)
    python = flags.peers.absolute() / "bin/python"
    if not python.exists():
        sys.exit(f"{flags.peers} is not an environment. `make bench` builds one.")
    rows = chosen_rows(package, flags.only)
    lines, measurements = [table.header()], []
    print(lines[0], flush=True)
    with tempfile.TemporaryDirectory() as empty:
        environment = _environment(Path(flags.cache or empty).absolute(), bool(flags.cache))
        setup = Setup(package, python, environment, flags.variant)
        for (topic, index), row in rows.items():
            start = time.perf_counter()
            try:
                measurements.append(measure(setup, topic, index, row))
                lines.append(table.row_line(measurements[-1]))
            except Exception:  # One broken row must not cost the others' minutes.
                traceback.print_exc()
                lines.append(table.failed_line(row))
            print(lines[-1], flush=True)
            print(f"  The row took {time.perf_counter() - start:.0f} s.", file=sys.stderr)
    notes = table.notes(measurements, "real scans" if inputs.real_data() else "generated rooms")
    print(f"\n{notes}")
    if not (flags.only or flags.variant or flags.cache):
        document = flags.document.read_text(encoding="utf-8")
        files.write_text(flags.document, table.with_table(document, "\n".join([*lines, "", notes])))
    return int(sum(m.agreement.holds for m in measurements) < len(rows))


if __name__ == "__main__":
    # This process and both sides share one GPU.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    sys.exit(main())
