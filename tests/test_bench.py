"""The benchmark harness, on a toy topic whose peers run in this environment."""

import sys

import numpy as np
import pytest

from benchmarks.harness import table
from benchmarks.harness.__main__ import main
from benchmarks.rows import within

ROWS = """
import numpy as np
from benchmarks.rows import Row, within

def ours(inputs):
    return lambda: {"sum": inputs["x"].sum()}

def row(name, target, **more):
    inputs = lambda: {"x": np.arange(5)}
    return Row(name, "five", "Python", target, inputs, ours, name, within(0), seconds=0, **more)

ROWS = [row("right", 1e12, scaled="From one number."), row("wrong", 0), row("broken", 0)]
"""
PEERS = """
def right(inputs):
    print("Chatter is no reply.")
    return {"slow": lambda: {"sum": 10, "seconds": 70}, "quick": lambda: {"sum": 10, "seconds": 30}}

def wrong(inputs):
    return {"plain": lambda: {"sum": 11}}

def broken(inputs):
    return {"plain": lambda: 1 / 0}
"""
DOCUMENT = f"Before.\n{table.START}\nStale.\n{table.END}\nAfter.\n"


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    for kind, source in {"rows": ROWS, "peers": PEERS}.items():
        (folder / "toy" / kind).mkdir(parents=True)
        (folder / "toy" / kind / "sums.py").write_text(source)
    return folder


@pytest.fixture
def bench(toy, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(toy)
    monkeypatch.setenv("PYTHONPATH", str(toy))
    document = tmp_path / "performance.md"
    document.write_text(DOCUMENT)
    flags = [f"--peers={sys.prefix}", f"--document={document}"]
    return lambda *only: (main([*flags, *only], "toy"), document.read_text())


def test_a_whole_run_rewrites_the_table(bench):
    status, document = bench()
    assert status == 1
    assert document.startswith("Before.\n") and document.endswith("\nAfter.\n")
    assert "Stale" not in document and "right: From one number." in document
    _, right, wrong, broken = (line for line in document.splitlines() if line.startswith("| "))
    for cell in ("Python, quick", "30.0 s (scaled)", "(3)", "missed", "identical"):
        assert cell in right
    assert "disagrees" in wrong and "holds" not in wrong
    assert "failed" in broken


@pytest.mark.parametrize(("name", "expected"), [("right", 0), ("wrong", 1)])
def test_only_disagreement_fails_a_chosen_row_and_the_table_stays(bench, capsys, name, expected):
    assert bench(f"sums:{name}", "--variant=slow") == (expected, DOCUMENT)
    assert f"| {name} |" in capsys.readouterr().out


@pytest.mark.parametrize("second", [[1, np.nan], [1], [1, 1.1]])
def test_nan_another_shape_or_another_value_disagrees(second):
    ours = {"first": np.ones(2), "second": np.ones(2)}
    assert within(0.01)(ours, ours, {}).holds
    assert not within(0.01)(ours, ours | {"second": np.array(second)}, {}).holds
