import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

if sys.platform == "win32":
    pytest.skip("the launchers are bash scripts", allow_module_level=True)

from tests.stand_ins import gcloud, slurm
from tests.stand_ins.world import LAUNCH, SHIPPED, World, make_path, write_script

AWKWARD = [
    "--config.unet.widths=(16,32)",
    '--config.data.root=/my scans/it\'s "new" $(touch pwned) `id` $HOME {a,b} * \\ é;\n#',
    "",
]
TRAIN = ["--config=scannet", "--workdir=gs://bucket/a run"]
SWEEP = ["sweep", "--config=scannet", "--grid=seed=0,1,2", "--workdir=gs://bucket/sweep"]
TPU = "tpu run --zone=z"
SPOT = f"{TPU} --type=v5litepod-16 --spot"
CLUSTER = "--cluster=c --zone=z"
GKE = f"gke run {CLUSTER} --type=v5litepod-16"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return make_path(tmp_path_factory.mktemp("bin"))


@pytest.fixture
def world(tmp_path, path):
    world = World(tmp_path, path)
    yield world
    world.close()


@pytest.fixture
def tpu(world):
    gcloud.make_tpu(world.shared / "z/bevis", "ACTIVE")
    return world.shared / "z/bevis"


@pytest.fixture
def cluster(world):
    (world.shared / "z/c").mkdir(parents=True)


def who(starts):
    return sorted(start["who"] for start in starts)


def assert_shipped(world, start, extra, *added):
    flag, config, *words = start["words"]
    assert (flag, Path(config).name, start["config"]) == ("--config", "mine.py:small", "the config")
    assert words == [TRAIN[1], *AWKWARD, *added]
    assert start["files"] == SHIPPED
    assert start["extra"] == f".[{extra}]"
    assert not list(world.folder.rglob("pwned")) and not list((world.folder / "tmp").iterdir())


SHIPPING = ["--", "--config=configs/mine.py:small", TRAIN[1], *AWKWARD]


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_shellcheck():
    scripts = [*LAUNCH.glob("*.sh"), Path(gcloud.__file__).with_name("uv")]
    result = subprocess.run(["shellcheck", *scripts], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_the_manuals_commands_pass_a_dry_run_which_changes_nothing(world):
    manual = (LAUNCH.parent / "docs/launchers.md").read_text().replace("\\\n", "")
    commands = re.findall(r"^launch/.*", manual, re.MULTILINE)
    assert {command.split()[0] for command in commands} == {
        f"launch/{name}.sh" for name in ("tpu", "gke", "slurm", "gpu")
    }
    (world.tree / "runs/launch").mkdir()
    (world.tree / "runs/launch/bevis").symlink_to(world.tree / "runs/old")
    before = {file: file.lstat().st_mtime_ns for file in world.folder.rglob("*")}
    for command in commands:
        dry = re.sub(r"( -- | +#|$)", r" --dry-run\1", command, count=1)
        result = subprocess.run(
            ["bash", "-c", dry], cwd=world.tree, env=world.env, capture_output=True, text=True
        )
        assert result.returncode == 0 and "+ " in result.stderr, (command, result.stderr)
    assert before == {file: file.lstat().st_mtime_ns for file in world.folder.rglob("*")}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tpu delete --zone=z --dryrun", "cannot read --dryrun"),
        ("tpu delete --zone=z --nmae=other", "--nmae=other is no option here"),
        ("tpu delete --zone=z --name other", "cannot read --name"),
        (f"gke stop {CLUSTER} --name=", "cannot read --name="),
        (f"gke delete {CLUSTER} --workload=a", "no option here"),
        ("tpu stop --zone=z --name=a;b", "--name takes"),
        ("tpu stop --zone=z --grace=1;b", "--grace takes a whole number"),
        ("tpu create --zone=z --type=tpu7x-8", "gke.sh"),
        (f"{SPOT}=false -- train", "cannot read --spot=false"),
        (f"{SPOT} -- --config=scannet --workdir=runs/a", "--workdir=gs://"),
        (f"{GKE} -- --config=scannet", "--workdir=gs://"),
        (f"{SPOT} -- --workdir=gs://b/r --config.init_from=runs/a", "init_from=gs://"),
        ("slurm --config=scannet", "put it after --"),
        ("slurm --parts=2 -- train", "is for sweep and folds"),
        ("slurm --gres=gpu:4 -- train", "--gpus-per-node"),
        ("gpu run --each -- sweep --part=1/2", "sets --part itself"),
        ("gpu run", "after --"),
        ("gpu logs", "no job named bevis"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_done(world, line, message):
    assert message in world.run(line, status=1)
    assert not world.calls() and not (world.tree / "runs/launch").exists()


def test_tpu_one_command_creates_ships_and_runs_on_every_worker(world):
    gcloud.make_tpu(world.shared / "z/bevis-other", "ACTIVE")
    output = world.run(f"{TPU} --type=v6e-16 --project=p --network=n", *SHIPPING)
    assert who(world.starts()) == ["0", "1"] and "process 0 does 0" in output
    for start in world.starts():
        assert_shipped(world, start, "tpu", "--distributed")
    [create] = world.calls("create")
    assert "--network=n" in create and "--spot" not in create and not world.calls("delete")
    assert world.calls("gcloud") == world.calls("--project=p")

    world.run("tpu delete --zone=z")
    assert [tpu.name for tpu in (world.shared / "z").iterdir()] == ["bevis-other"]


def test_tpu_spot_is_replaced_and_runs_the_same_code_again(world, tpu):
    world.plan({"0": ["train"], "1": ["train"]})
    launcher = world.start(SPOT, "--", *SWEEP)
    first = world.starts(2)
    world.until(lambda: "Watching" in launcher.output())
    world.write({"setup.cfg": "edited after the launch"})
    gcloud.set_state(tpu, "SUSPENDED")
    for start in first:
        os.killpg(start["group"], signal.SIGKILL)
    world.ended(launcher)
    assert len(world.calls("delete")) == len(world.calls("create", "--spot")) == 1
    assert [(start["words"], start["files"]) for start in world.starts()] == 4 * [
        ([*SWEEP, "--distributed"], SHIPPED)
    ]


def test_tpu_restarts_after_sigterm_as_often_as_allowed(world, tpu):
    world.plan({"0": [143] * 9, "1": [143] * 9})
    assert "no --restarts left" in world.run(f"{TPU} --restarts=1", "--", *TRAIN, status=1)
    assert len(world.starts()) == 4 and not world.calls("delete")


def test_tpu_error_on_one_worker_ends_the_others_and_is_not_retried(world, tpu):
    world.plan({"0": ["hang"], "1": [1]})
    output = world.run(f"{SPOT} --grace=1", "--", *TRAIN, status=1)
    assert "the job failed" in output and "process 1 does 1" in output
    assert len(world.starts()) == 2 and not world.calls("delete")
    for start in world.starts():
        ps = subprocess.run(["ps", "-o", "args=", "-p", str(start["pid"])], capture_output=True)
        assert b"stand_ins" not in ps.stdout


def test_tpu_job_outlives_the_laptop_and_a_stop_is_final(world, tpu):
    world.plan({"0": ["train"], "1": ["train"]})
    launcher = world.start(SPOT, "--", *TRAIN)
    world.starts(2)
    world.hang_up(launcher)
    assert "another command" in world.run(SPOT, "--", *SWEEP, status=1)

    launcher = world.start(SPOT, "--", *TRAIN)
    world.until(lambda: "Watching" in launcher.output())
    world.happen("offline")
    world.until(lambda: "Trying again" in launcher.output())
    (world.shared / "offline").unlink()
    world.run("tpu stop --zone=z --grace=999")
    world.ended(launcher, 143)
    assert sorted(world.read("saves")) == who(world.starts()) == ["0", "1"]
    assert not world.calls("delete") and not world.calls("create")


@pytest.mark.parametrize(
    ("line", "state", "event", "message", "requests"),
    [
        (TPU, None, "nothing", "there is no TPU bevis", 0),
        (f"{TPU} --type=v6e-8", "SUSPENDED", "nothing", "--spot", 0),
        (SPOT, "ACTIVE", "offline", "the network is down", 0),
        (SPOT, "ACTIVE", "broken install", "could not start", 0),
        (SPOT, "SUSPENDED", "no quota", "failed twice", 2),
    ],
)
def test_tpu_that_cannot_run_the_job(world, line, state, event, message, requests):
    if state:
        gcloud.make_tpu(world.shared / "z/bevis", state)
    world.happen(event)
    assert message in world.run(line, "--", *TRAIN, status=1)
    assert len(world.calls("create")) == len(world.calls("delete")) == requests
    assert not world.starts()


def test_tpu_made_by_hand_runs_prepare_once_and_is_deleted(world):
    gcloud.make_tpu(world.shared / "z/mine", "READY", queued=False)
    world.run(f"{TPU} --name=mine -- prepare --config=scannet")
    [start] = world.starts()
    assert (start["words"], start["platforms"]) == (["prepare", "--config=scannet"], "cpu")
    world.run("tpu delete --zone=z --name=mine")
    assert not (world.shared / "z/mine").exists()


def test_gke_from_create_to_delete(world):
    world.run(f"gke create {CLUSTER} --type=v5litepod-16 --spot")
    world.run(f"{GKE} --priority=high", *SHIPPING)
    assert who(world.starts()) == ["0", "1"]
    for start in world.starts():
        assert_shipped(world, start, "tpu", "--distributed")
    world.run(f"{GKE} --name=data -- prepare --config=scannet")
    assert [(start["who"], start["platforms"]) for start in world.starts()[2:]] == [("0", "cpu")]
    assert world.read("workloads") == [[0, 0], [0, 0]]

    assert "bevis" in world.run(f"gke status {CLUSTER}")
    world.run(f"gke stop {CLUSTER}")
    assert [workload.name for workload in (world.shared / "z/c").iterdir()] == ["data"]
    world.run(f"gke delete {CLUSTER}")
    assert not (world.shared / "z/c").exists()


def test_gke_eviction_saves_and_restarts_but_an_error_does_not(world, cluster):
    world.plan({"0": ["train", 1], "1": ["train", 1]})
    launcher = world.start(GKE, "--", *SWEEP)
    world.starts(2)
    world.until(lambda: world.read("pods"))
    os.kill(world.read("pods")[0][1], signal.SIGTERM)
    world.ended(launcher)
    assert sorted(world.read("saves")) == ["0", "1"]
    assert len(world.read("pods")) == 2 and 1 in world.read("workloads")[0]


def test_slurm_runs_the_tree_as_submitted_with_a_task_for_each_gpu(world):
    options = "--nodes=2 --gpus-per-node=a100:2 --partition=gpu"
    assert "job 100." in world.run(f"slurm {options}", "--comment=a 'b' $(c)", *SHIPPING)
    world.write({"setup.cfg": "later", "configs/mine.py": "later", "launch/job.sh": "exit 9"})
    [job] = world.read("queue")
    assert (job["gpus_per_node"], job["comment"], job["requeue"]) == ("a100:2", "a 'b' $(c)", True)
    assert slurm.start(job).wait(60) == 0
    assert who(world.starts()) == ["0", "1", "2", "3"]
    for start in world.starts():
        assert_shipped(world, start, "gpu", "--distributed")
        assert Path(start["folder"]).samefile(world.tree)


def test_slurm_array_task_saves_and_requeues_itself_at_the_time_limit(world):
    world.plan({"2/2": ["train", "train"]})
    world.run("slurm --parts=2 --restarts=1 --grace=999 --", *SWEEP)
    array, summary = world.read("queue")
    assert (array["array"], summary["dependency"]) == ("1-2", f"afterok:{array['id']}")
    for restarts in (0, 1):
        batch = slurm.start(array, task=2, restarts=restarts)
        world.starts(restarts + 1)
        batch.send_signal(signal.SIGUSR1)
        assert batch.wait(60) == 143
    assert world.read("saves") == ["2/2", "2/2"] and world.read("requeued") == ["100_2"]
    [log] = world.tree.glob("runs/launch/*/log-part-2")
    assert log.read_text().count("does train") == 2 and "Not requeued" in log.read_text()

    assert slurm.start(array, task=1).wait(60) == slurm.start(summary).wait(60) == 0
    assert [start["words"] for start in world.starts()[2:]] == [[*SWEEP, "--part=1/2"], SWEEP]


def test_slurm_requeues_neither_an_error_nor_a_cancelled_job(world):
    world.plan({"0": ["train"] * 2, "1": [1, "train"]})
    world.run("slurm --gpus-per-node=2 --grace=999 --", *TRAIN)
    [job] = world.read("queue")
    assert slurm.start(job).wait(60) == 143  # The error hides behind its terminated peer.

    batch = slurm.start(job)
    world.starts(4)
    world.happen("cancelled")
    batch.terminate()
    batch.send_signal(signal.SIGUSR1)
    assert batch.wait(60) == 143 and "1" in world.read("saves")
    assert not world.read("requeued")


def test_gpu_job_outlives_the_terminal_and_saves_when_stopped(world):
    world.plan({"0": ["train"]})
    launcher = world.start("gpu run --gpus=1,3", *SHIPPING)
    [start] = world.starts(1)
    assert_shipped(world, start, "gpu")
    assert start["gpus"] == "1,3" and Path(start["folder"]).samefile(world.tree)
    world.hang_up(launcher)
    assert "is running" in world.run("gpu run --", *TRAIN, status=1)

    logs = world.start("gpu logs")
    world.until(lambda: "process 0 does train" in logs.output())
    assert not world.read("saves")
    world.run("gpu stop --grace=999")
    assert "resumes" in world.ended(logs, 143) and world.read("saves") == ["0"]


def test_gpu_sweep_has_a_part_on_each_gpu_and_a_summary_once_all_succeed(world):
    world.plan({"2/3": [1]})
    world.run("gpu run --each --", *SWEEP, status=1)
    parts = [("1/3", "0"), ("2/3", "1"), ("3/3", "2")]
    assert sorted((start["who"], start["gpus"]) for start in world.starts()) == parts
    world.run("gpu run --each --", *SWEEP)
    assert len(world.starts()) == 7 and world.starts()[-1]["words"] == SWEEP


def test_the_real_program_gets_its_config_and_values(world):
    project = LAUNCH.parent
    program = f"exec '{sys.executable}' -m bevis_jax.main \"$@\""
    write_script(world.shared / "bevis-jax", program)
    world.env["PYTHONPATH"] = str(project)
    world.write({"data/ignored config.py": (project / "configs/demo.py").read_text()})
    cache = "a 'cache' $(x)"
    world.run(
        "slurm --gpus-per-node=0 -- prepare --config.data.train_rooms=1 --config.data.val_rooms=1",
        *("--config", "data/ignored config.py", AWKWARD[0], f"--config.data.cache={cache}"),
    )
    (world.tree / "data/ignored config.py").unlink()
    [job] = world.read("queue")
    status = slurm.start(job).wait(120)
    assert status == 0, next(world.tree.glob("runs/launch/*/log")).read_text()
    assert list((world.tree / cache).rglob("index.json"))
