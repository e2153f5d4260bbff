import json

import numpy as np
import pytest

from bevis_jax.main import main
from tests.samples import write_predictions

TRUTH = np.repeat([5001, 5002, 0], 200)


@pytest.fixture
def folders(tmp_path):
    (tmp_path / "truth").mkdir()
    np.savetxt(tmp_path / "truth/scan.txt", TRUTH, "%d")
    write_predictions(tmp_path / "predictions", "scan", [TRUTH == 5001], [5], [0.9])
    return tmp_path / "truth", tmp_path / "predictions"


def command(truth, predictions):
    return ["score", f"--truth={truth}", f"--predictions={predictions}"]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip(),
        lambda text: text + "\n\n",
        lambda text: text.replace("\n", " \n"),
        lambda text: text.replace(" ", "\t").replace("/", "\\"),
    ],
)
def test_files_as_people_save_them(folders, resave, capsys):
    for path in folders[0].parent.rglob("*.txt"):
        path.write_bytes(resave(path.read_text()).encode())
    assert main(command(*folders)) == 0
    assert json.loads(capsys.readouterr().out)["ap"] == 0.5


def test_masks_in_numpys_default_format(folders, capsys):
    np.savetxt(folders[1] / "masks/scan_0.txt", TRUTH == 5001)
    assert main(command(*folders)) == 0
    assert json.loads(capsys.readouterr().out)["ap"] == 0.5


def test_an_empty_list_finds_nothing(folders, capsys):
    (folders[1] / "scan.txt").write_text("")
    assert main(command(*folders)) == 0
    assert json.loads(capsys.readouterr().out)["ap"] == 0


def test_predictions_given_as_truth(folders, refusal):
    assert "swapped" in refusal(*command(*folders[::-1]))


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("truth/scan.txt", "5\n" * 600, "class labels"),
        ("truth/scan.txt", "", "empty"),
        ("truth/other.txt", "5001\n", "lacks other.txt"),
        ("predictions/other.txt", "", "lacks other.txt"),
        ("predictions/scan.txt", "5001\n", "line 1"),
        ("predictions/scan.txt", "masks/scan_0.txt 5 nan", "confidence"),
        ("predictions/scan.txt", "masks/scan_0.txt 5 0,9", "line 1"),
        ("predictions/scan.txt", "masks/gone.txt 5 1", "gone.txt is missing"),
        ("predictions/scan.txt", "../truth/scan.txt 5 1", "outside"),
        ("predictions/scan.txt", "/masks/scan_0.txt 5 1", "outside"),
        ("predictions/scan.txt", "\\masks\\scan_0.txt 5 1", "outside"),
        ("predictions/masks/scan_0.txt", "1\n" * 599, "599 lines"),
        ("predictions/masks/scan_0.txt", "1\r\n" * 400, "400 lines"),
        ("predictions/masks/scan_0.txt", "0\n" * 599 + "?\n", "scan_0.txt is damaged"),
        ("predictions/masks/scan_0.txt", "0.3\n" * 600, "whole number"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_files_are_named(folders, refusal, file, text, cause):
    (folders[0].parent / file).write_text(text)
    assert cause in refusal(*command(*folders))
