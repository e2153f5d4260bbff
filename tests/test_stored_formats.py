"""What users stored must open in every later release. Never make tests/stored/ again; add to it.

`format1/data` is a prepared copy of two generated rooms in the layout of a ScanNet export. Each run
was trained on one of them, and `<method>.npz` is what it then predicted for the other.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from bevis_jax.config import flatten, with_fields
from bevis_jax.datasets.splits import Split, open_source
from bevis_jax.prediction import Segmenter
from bevis_jax.runs import Run
from bevis_jax.training.train import train
from tests import samples

STORED = Path(__file__).parent / "stored/format1"


def with_stored_data(run):
    return with_fields(run.config, {"data.root": str(STORED / "data"), "precision": "float32"})


@pytest.mark.parametrize("method", ["bevis", "jsis3d", "sparse"])
def test_a_run_predicts_what_it_did(method):
    before, run = samples.snapshot(STORED), Run.open(STORED / method)
    assert json.loads((run.folder / "run.json").read_bytes())["format_version"] == 1
    config = with_stored_data(run)
    source = open_source(config)
    assert Split(config, source, "train", run.classes).digest == run.train_digest
    scene = Split(config, source, "val", run.classes)[0]
    found = Segmenter(run.method(), run.weights(), config)(scene).segmentation
    with np.load(STORED / f"{method}.npz") as expected:
        assert min(len(np.unique(labels)) for labels in expected.values()) > 2
        # Rounding differs between processors, and may move a point across a border.
        assert (found.semantic == expected["semantic"]).mean() > 0.99
        assert adjusted_rand_score(expected["instance"], found.instance) > 0.98
    assert samples.snapshot(STORED) == before


def test_a_checkpoint_resumes(tmp_path, capsys):
    folder = shutil.copytree(STORED / "bevis", tmp_path / "run")
    (folder / "weights/dgcnn.npz").unlink()
    stored = Run.open(STORED / "bevis")
    config = with_fields(with_stored_data(stored), {"data.cache": str(tmp_path / "cache")})
    resumed = train(with_fields(config, {"precision": stored.config.precision}), folder)[0]
    assert "dgcnn: resuming after step 148" in capsys.readouterr().err
    found, expected = (flatten(run.variables("dgcnn")) for run in (resumed, stored))
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=2e-3, err_msg=name)
