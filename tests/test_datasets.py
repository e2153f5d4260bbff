import json
import shutil

import numpy as np
import plyfile
import pytest

from bevis_jax import Scene
from bevis_jax.datasets import records, scannet
from bevis_jax.datasets.canonical import Canonical
from bevis_jax.datasets.roots import OFFICIAL_SPLITS, read_split
from bevis_jax.datasets.source import Scan
from bevis_jax.datasets.splits import Split, open_source
from bevis_jax.formats.ply import read_mesh
from bevis_jax.formats.scannet import CLASSES
from bevis_jax.main import main
from tests import samples

NAME = "scene0002_00"


def load(root, split="val"):
    config = samples.tiny_config(root)
    return Split(config, open_source(config), split, CLASSES)


def prepare(root):
    return "prepare", "--config=scannet", f"--config.data.root={root}"


def scan_file(root, ending, name=NAME):
    return root / "scans" / name / f"{name}{ending}"


def edit_groups(root, edit):
    path = scan_file(root, ".aggregation.json")
    path.write_text(json.dumps({"segGroups": edit(json.loads(path.read_text())["segGroups"])}))


def benchmark_ids(scene):
    return np.array([*CLASSES.benchmark_ids, 0])[scene.semantic]


@pytest.mark.parametrize("layout", ["scannet_root", "export_root"])
def test_a_scan_survives_preparation(layout, request):
    root = request.getfixturevalue(layout)
    before = samples.snapshot(root)
    scene, original = load(root)[0], samples.room(NAME)
    np.testing.assert_allclose(scene.xyz, original.xyz, atol=1e-6)
    np.testing.assert_array_equal(scene.rgb, original.rgb)
    np.testing.assert_array_equal(scene.instance, original.instance)
    nyu40 = samples.nyu40_of(original)
    np.testing.assert_array_equal(benchmark_ids(scene), np.where(nyu40 == 22, 0, nyu40))
    assert samples.snapshot(root) == before


def test_map_coordinates_survive_preparation():
    xyz = samples.room().xyz + np.array([5e5, 5.4e6, 300])
    np.testing.assert_allclose(
        records.decode(records.encode(Scan(Scene(xyz)))).scene.xyz, xyz, 0, 1e-6
    )


def test_splits_join_and_test_scans_have_no_labels(scannet_root):
    assert load(scannet_root, "train+val").names == samples.SPLITS["train"] + samples.SPLITS["val"]
    test = load(scannet_root, "test")
    assert not test.labelled
    assert test[0].semantic is None


def test_the_official_lists_are_the_default(scannet_root, refusal):
    lists = [read_split(OFFICIAL_SPLITS / f"scannetv2_{p}.txt") for p in samples.SPLITS]
    assert list(map(len, lists)) == [1201, 312, 100]
    (scannet_root / "scannetv2_train.txt").unlink()
    assert "official/scannetv2_train.txt names scans" in refusal(*prepare(scannet_root))


def test_axis_alignment_is_applied_in_both_layouts(scannet_root, export_root):
    matrix = np.array([[0, -1, 0, 3], [1, 0, 0, 4], [0, 0, 1, 5], [0, 0, 0, 1.0]])
    scan_file(scannet_root, ".txt").write_text("axisAlignment = " + " ".join(map(str, matrix.flat)))
    np.save(export_root / f"{NAME}_axis_align_matrix.npy", matrix)
    x, y, z = samples.room(NAME).xyz.T
    for root in (scannet_root, export_root):
        np.testing.assert_allclose(load(root)[0].xyz, np.c_[3 - y, 4 + x, 5 + z], atol=1e-5)


def test_mmdetection3ds_folders_are_recognised(tmp_path):
    folder = samples.write_export(tmp_path / "scannet_instance_data")
    (tmp_path / "meta_data").mkdir()
    for path in folder.glob("*.txt"):
        shutil.move(path, tmp_path / "meta_data")
    assert load(tmp_path).names == load(folder).names == [NAME]


def test_normals_come_from_the_faces(tmp_path):
    xyz = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [5, 5, 5.0]])
    samples.write_mesh(tmp_path / "mesh.ply", xyz, np.zeros((4, 3), np.uint8), [(0, 1, 2)])
    assert read_mesh(tmp_path / "mesh.ply").normals.tolist() == [[0, 0, 1]] * 3 + [[0, 0, 0]]


def test_objects_listed_twice_count_once(scannet_root):
    edit_groups(
        scannet_root, lambda gs: gs + [g | {"objectId": g["objectId"] + len(gs)} for g in gs]
    )
    np.testing.assert_array_equal(load(scannet_root)[0].instance, samples.room(NAME).instance)


def test_labels_outside_nyu40_are_ignored(export_root):
    path = export_root / f"{NAME}_sem_label.npy"
    np.save(path, np.r_[50, 149, 5, np.load(path)[3:]])
    assert load(export_root)[0].semantic[:3].tolist() == [-1, -1, CLASSES.index("chair")]


def test_changed_data_is_never_answered_from_the_cache(scannet_root, monkeypatch):
    first = load(scannet_root)
    with monkeypatch.context() as patch:
        patch.setattr(scannet.Shipped, "read", None)
        assert load(scannet_root).digest == first.digest
    edit_groups(scannet_root, lambda groups: groups[:3])
    assert np.unique(load(scannet_root)[0].instance).tolist() == [-1, 0, 1, 2]
    assert load(scannet_root).digest != first.digest


def test_a_changed_label_table_is_never_answered_from_the_cache(scannet_root):
    config = samples.tiny_config(scannet_root)
    assert CLASSES.index("floor") in Canonical(config, load(scannet_root))[0].semantic
    table = scannet_root / "scannetv2-labels.combined.tsv"
    table.write_text(table.read_text().replace("raw floor\t2", "raw floor\t1"))
    assert CLASSES.index("floor") not in Canonical(config, load(scannet_root))[0].semantic


def test_lists_and_tables_saved_on_windows(scannet_root):
    expected = load(scannet_root)[0].semantic
    for path in [*scannet_root.glob("*.t*"), *scannet_root.rglob("*.json")]:
        path.write_bytes(("\ufeff" + path.read_text() + "\n\n").replace("\n", "\r\n").encode())
    np.testing.assert_array_equal(load(scannet_root)[0].semantic, expected)


@pytest.mark.parametrize(
    "ending", ["_vh_clean_2.ply", "_vh_clean_2.0.010000.segs.json", ".aggregation.json"]
)
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_truncated_file_is_named(scannet_root, refusal, ending, share):
    path = scan_file(scannet_root, ending)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert f"{path} is damaged" in refusal(*prepare(scannet_root))


def test_a_damaged_scan_costs_no_finished_work(scannet_root, refusal, monkeypatch):
    path = scan_file(scannet_root, "_vh_clean_2.ply", "scene0001_00")
    content = path.read_bytes()
    path.write_bytes(content[:999])
    refusal(*prepare(scannet_root))
    path.write_bytes(content)
    read, names = scannet.Shipped.read, []
    monkeypatch.setattr(
        scannet.Shipped, "read", lambda s, name: names.append(name) or read(s, name)
    )
    assert main(prepare(scannet_root)) == 0
    assert names == ["scene0001_00", "scene0002_00", "scene0707_00"]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"label": "zeppelin"}, "'zeppelin' is not in the label table"),
        ({"segments": [3]}, "segments"),
    ],
)
def test_an_aggregation_that_does_not_fit(scannet_root, refusal, edit, cause):
    edit_groups(scannet_root, lambda groups: [groups[0] | edit])
    assert cause in refusal(*prepare(scannet_root))


@pytest.mark.parametrize(
    ("kind", "array", "cause"),
    [
        ("vert", np.array([{"a": 1}]), "damaged"),
        ("vert", np.zeros((9, 3)), "x y z r g b"),
        ("sem_label", np.zeros(5, int), "the scan has"),
        ("ins_label", np.zeros(len(samples.room(NAME)), int), "no instance ids"),
    ],
)
def test_a_bad_export_is_named(export_root, refusal, kind, array, cause):
    np.save(export_root / f"{NAME}_{kind}.npy", array)
    message = refusal(*prepare(export_root))
    assert NAME in message
    assert cause in message


def test_an_export_without_instance_files(export_root, refusal):
    (export_root / f"{NAME}_ins_label.npy").unlink()
    assert "instance ids" in refusal(*prepare(export_root))


@pytest.mark.parametrize("wrong", ["..", "scans", f"scans/{NAME}"])
def test_a_root_too_high_or_too_low(scannet_root, refusal, wrong):
    message = refusal(*prepare(scannet_root / wrong))
    assert "_vh_clean_2.ply" in message
    assert message.strip().endswith(f"--config.data.root={scannet_root}")


def test_a_list_that_names_a_missing_scan(scannet_root, refusal):
    (scannet_root / "scannetv2_val.txt").write_text("scene0999_00\n")
    message = refusal(*prepare(scannet_root))
    assert str(scannet_root / "scannetv2_val.txt") in message
    assert str(scan_file(scannet_root, "_vh_clean_2.ply", "scene0999_00")) in message


def test_tfds_stays_off_the_network():
    from tensorflow_datasets.core.utils import gcs_utils

    assert gcs_utils._is_gcs_disabled


def test_real_classes_equal_scannets_own_label_mesh(real_data):
    root = real_data / "scannet-raw"
    scene = load(root)[0]
    mesh = plyfile.PlyData.read(scan_file(root, "_vh_clean_2.labels.ply", "scene0000_00"))
    labels = mesh["vertex"]["label"]
    np.testing.assert_array_equal(
        benchmark_ids(scene), labels * np.isin(labels, CLASSES.benchmark_ids)
    )
    assert np.median(scene.normals[scene.semantic == CLASSES.index("floor"), 2]) > 0.95
