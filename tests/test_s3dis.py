import json
import shutil

import numpy as np
import pytest

from bevis_jax import Scene, recipes
from bevis_jax.datasets.splits import Split, open_source, scan_names
from bevis_jax.errors import UserError
from bevis_jax.formats import s3dis
from bevis_jax.main import main
from bevis_jax.rooms import generator
from tests import samples

GOOD = "1.000 2.000 3.000 10 20 30\n"
NAMES = [{"bookshelf": "bookcase"}.get(name, name) for name in generator.CLASSES.names]


def config_for(root, **fields):
    return recipes.overridden(
        recipes.load_config("s3dis"), [("data.root", str(root)), *fields.items()]
    )


def load_room(root, files):
    folder = root / "Area_5/office_1/Annotations"
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    config = config_for(root)
    return Split(config, open_source(config), "val", s3dis.CLASSES)[0]


@pytest.fixture(scope="module")
def six_areas(tmp_path_factory):
    root = tmp_path_factory.mktemp("s3dis") / "aligned"
    for area in range(1, 7):
        samples.write_s3dis_room(
            root / f"Area_{area}/office_1", samples.room(str(area), 3000), NAMES
        )
    return root


@pytest.mark.parametrize(
    "row",
    [
        "22.350 6.692 3.048 185\x00187 182",
        "22.350 6.692 3.048 185 187 103.0\x100000",
        "19.302 -9.1\x160 1.785 146 137 106",
        "1 2 nan 4 5 6",
        "1 2 3 4 5 256",
        "1 2 3 4",
    ],
    ids=repr,
)
def test_a_damaged_row_is_dropped_with_its_file_and_line(row, tmp_path, capsys):
    scene = load_room(tmp_path, {"ceiling_1.txt": GOOD * 150 + "\n" + row + "\n" + GOOD * 9})
    assert scene.xyz.tolist() == [[1, 2, 3]] * 159
    assert "Area_5/office_1/Annotations/ceiling_1.txt, line 152:" in capsys.readouterr().err


@pytest.mark.parametrize("colour", ["0x10", "-1", "255.5", "inf", '"7"', ""], ids=repr)
def test_a_bad_colour_among_plain_rows_is_dropped(colour, tmp_path, capsys):
    (tmp_path / "wall_1.txt").write_text(f"{GOOD * 2}4 5 6 7 8 {colour}\n")
    assert s3dis.read_room(tmp_path)[0].xyz.tolist() == [[1, 2, 3]] * 2
    assert "wall_1.txt, line 3:" in capsys.readouterr().err


@pytest.mark.parametrize("form", ["%.3f %.3f %.3f %d %d %d", "%.18e", "%f"])
def test_plain_rows_are_read_as_numpy_reads_them(form, tmp_path):
    rows = np.random.default_rng(0).uniform([-1e6, -9, 0, 0, 0, 0], 255, (500, 6))
    np.savetxt(tmp_path / "wall_1.txt", rows, form)
    scene, expected = s3dis.read_room(tmp_path)[0], np.loadtxt(tmp_path / "wall_1.txt")
    assert np.array_equal(scene.xyz, expected[:, :3])
    assert np.array_equal(scene.rgb, np.rint(expected[:, 3:]))


@pytest.mark.parametrize("ending", ["\n", "", "\r", "\n\n", "\r\n"], ids=repr)
@pytest.mark.parametrize("between", ["\n", "\r"], ids=repr)
@pytest.mark.parametrize("batch_bytes", [50, 1000])
def test_rows_stay_with_their_files(ending, between, batch_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(s3dis, "_BATCH_BYTES", batch_bytes)
    for n, rows in enumerate([2, 1, 5, 3]):
        text = between.join([f"{n} 0 0 0 0 0"] * rows) + ending
        (tmp_path / f"chair_{n}.txt").write_bytes(text.encode())
    scene = s3dis.read_room(tmp_path)[0]
    assert scene.xyz[:, 0].tolist() == scene.instance.tolist() == [0, 0, 1, *[2] * 5, 3, 3, 3]


def test_odd_annotation_files(tmp_path):
    files = {
        "beam_1.txt": "",
        "board_1.txt": GOOD,
        "stairs_1.txt": GOOD * 2,
        "wall_3.txt": GOOD * 3,
        "wall_3 (1).txt": GOOD * 3,
        "wall_3 - Copy.txt": GOOD * 3,
        "._wall_3.txt": "\x00\x05",
        "window_2 (1).txt": GOOD * 4,
    }
    scene = load_room(tmp_path, files)
    assert scene.instance.tolist() == [0, 1, 1, 2, 2, 2, 3, 3, 3, 3]
    names = np.array(s3dis.CLASSES.names)[scene.semantic[[0, 1, 3, 6]]]
    assert names.tolist() == ["board", "clutter", "wall", "window"]


def test_the_first_and_last_of_three_objects_survive(tmp_path):
    scene = load_room(tmp_path, {f"chair_{n}.txt": f"{n} 0 0 0 0 0\n" * 2 for n in (1, 2, 3)})
    assert scene.instance.tolist() == [0, 0, 1, 1, 2, 2]
    assert scene.xyz[:, 0].tolist() == [1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + GOOD * 2,
        (GOOD * 2).replace("\n", "\r\n"),
        (GOOD * 2).replace(" ", "\t").rstrip(),
        "1 2 3 10.000000 20.000000 30.000000 \n\n" * 2,
    ],
    ids=repr,
)
def test_files_as_people_save_them(text, tmp_path, capsys):
    scene = load_room(tmp_path, {"chair_1.txt": text})
    assert np.c_[scene.xyz, scene.rgb].tolist() == [[1, 2, 3, 10, 20, 30]] * 2
    assert "warning" not in capsys.readouterr().err


@pytest.mark.parametrize("row", [GOOD.replace(" ", ","), GOOD.replace(".", ","), "1 2 3\n"])
def test_a_file_of_another_form_is_refused(row, tmp_path):
    with pytest.raises(UserError, match=r"chair_1\.txt: most rows are not"):
        load_room(tmp_path, {"chair_1.txt": row * 50})


def test_any_area_can_be_the_test_set(six_areas):
    source = open_source(config_for(six_areas, **{"data.test_area": "2"}))
    assert scan_names(source, "val") == scan_names(source, "test") == ["Area_2/office_1"]
    assert scan_names(source, "train") == [f"Area_{n}/office_1" for n in (1, 3, 4, 5, 6)]


@pytest.mark.parametrize("wrong", ["..", "Area_1", "Area_1/office_1"])
def test_a_root_too_high_or_too_low(six_areas, refusal, wrong):
    message = refusal("prepare", "--config=s3dis", f"--config.data.root={six_areas / wrong}")
    assert message.strip().endswith(f"--config.data.root={six_areas}")


def test_six_folds_in_one_command(six_areas, tmp_path, capsys, refusal):
    flags = ["folds", *samples.tiny_flags(six_areas, "s3dis_jsis3d"), f"--workdir={tmp_path}"]
    flags += ["--config.refine=none", "--config.monitor.pictured_scans=0"]
    assert main(flags) == 0
    assert "3D-BEVIS paper (quoted, S3DIS six-fold)" in capsys.readouterr().out
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert (metrics["scans"], metrics["scans_seen_in_training"]) == (6, 0)
    accuracies = [metrics["folds"][f"Area_{n}"]["semantic"]["accuracy"] for n in range(1, 7)]
    sizes = [len(samples.room(str(n), 3000)) for n in range(1, 7)]
    assert metrics["semantic"]["accuracy"] == pytest.approx(np.average(accuracies, weights=sizes))
    assert "another config" in refusal(*flags, "--config.seed=1")


def test_folds_need_all_six_areas(six_areas, tmp_path, refusal):
    root = shutil.copytree(six_areas, tmp_path / "five", ignore=shutil.ignore_patterns("Area_3"))
    assert "no 'Area_3' scans" in refusal("folds", "--config=s3dis", f"--config.data.root={root}")


@pytest.fixture(scope="module")
def real_room(real_data, tmp_path_factory):
    root = tmp_path_factory.mktemp("real") / "s3dis"
    room = Scene(**np.load(real_data / "s3dis/room.npz"))
    samples.write_s3dis_room(root / "Area_5/office_1", room, s3dis.CLASSES.names)
    shutil.copytree(root / "Area_5", root / "Area_6")
    return root


@pytest.mark.parametrize("recipe", ["s3dis", "s3dis_jsis3d"])
def test_a_real_room_goes_through_prepare_train_and_eval(real_room, recipe, tmp_path):
    flags = samples.tiny_flags(real_room, recipe)
    assert main(["prepare", *flags]) == main([*flags, f"--workdir={tmp_path}"]) == 0
    assert main(["eval", f"--workdir={tmp_path}", "--split=test"]) == 0
    metrics = json.loads((tmp_path / "eval/test/metrics.json").read_text())
    assert metrics["sgpn"] == json.loads((tmp_path / "metrics.json").read_text())["sgpn"]
    statistics = json.loads((tmp_path / "run.json").read_text())["statistics"]
    assert sum(statistics["full_points"]) == 90 * 8192
