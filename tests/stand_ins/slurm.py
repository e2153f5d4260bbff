"""Slurm's commands, after the manual pages of 22.05. Jobs wait until a test calls `start`."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

from . import append, entries, parse, require, shared, status

SBATCH = """--parsable [--job-name=] [--nodes=] [--ntasks-per-node=] [--cpus-per-task=]
[--gpus-per-node=] [--output=] [--open-mode=append|truncate] [--requeue] [--signal=] [--array=]
[--dependency=] [--kill-on-invalid-dep=yes|no] [--partition=] [--time=] [--comment=]
script rest..."""


def sbatch(words):
    job = vars(parse(words, SBATCH))
    require(re.fullmatch(r"B:USR1@\d+", job["signal"]), "bad --signal")
    require(re.fullmatch(r"(\w+:)?[1-9]\d*", job["gpus_per_node"] or "1"), "bad --gpus-per-node")
    require(re.fullmatch(r"1-[1-9]\d*", job["array"] or "1-1"), "bad --array")
    known = [f"afterok:{other['id']}" for other in entries(shared() / "queue")]
    require(job["dependency"] in (None, *known), "Job dependency problem")
    job |= {"id": str(100 + 10 * len(known)), "folder": str(Path.cwd()), "env": dict(os.environ)}
    job["text"] = Path(job["script"]).read_text()  # Slurm runs a copy.
    require(job["text"].startswith("#!"), "This does not look like a batch script")
    append(shared() / "queue", job)
    print(f"{job['id']};cluster")


def start(job, task=None, restarts=0):
    """Starts the batch script of a queued job, or of one task of an array."""
    env = job["env"] | {
        "SLURM_JOB_ID": job["id"],
        "SLURM_NTASKS": str(int(job["nodes"]) * int(job["ntasks_per_node"])),
        "SLURM_CPUS_PER_TASK": job["cpus_per_task"],
    }
    env["STAND_IN_PROCESSES"] = env["SLURM_NTASKS"]
    if task:
        env |= {"SLURM_ARRAY_JOB_ID": job["id"], "SLURM_ARRAY_TASK_ID": str(task)}
    if restarts:
        env["SLURM_RESTART_COUNT"] = str(restarts)
    output = re.sub("%.", lambda match: {"%%": "%", "%a": str(task)}[match[0]], job["output"])
    with Path(output).open("a" if job["open_mode"] == "append" else "w") as log:
        command = ["bash", "-c", job["text"], "slurm_script", *job["rest"]]
        return subprocess.Popen(command, cwd=job["folder"], env=env, stdout=log, stderr=log)


def _own_id():
    task = os.environ.get("SLURM_ARRAY_TASK_ID")
    return os.environ["SLURM_JOB_ID"] + (f"_{task}" if task else "")


def srun(words):
    flags = parse(words, "[--kill-on-bad-exit=0|1] [--cpus-per-task=] command...")
    require(flags.cpus_per_task == os.environ["SLURM_CPUS_PER_TASK"], "tasks would get one CPU")
    tasks = [
        subprocess.Popen(flags.command, env=os.environ | {"STAND_IN_PROCESS": str(index)})
        for index in range(int(os.environ["SLURM_NTASKS"]))
    ]
    append(shared() / f"steps of {_own_id()}", [task.pid for task in tasks])
    while None in (codes := [task.poll() for task in tasks]):
        if any(codes) and flags.kill_on_bad_exit == "1":
            for task in tasks:
                task.terminate()
        time.sleep(0.01)
    return max(map(status, tasks))


def scancel(words):
    flags = parse(words, "--signal=TERM job")
    require(flags.job == _own_id(), "that names other jobs too")
    for pid in entries(shared() / f"steps of {flags.job}")[-1]:
        os.kill(pid, signal.SIGTERM)


def squeue(words):
    require(parse(words, "--noheader --jobs= --format=%T").jobs == _own_id(), "another job")
    print("COMPLETING" if (shared() / "cancelled").exists() else "RUNNING")


def scontrol(words):
    require(words == ["requeue", _own_id()], "that names other jobs too")
    append(shared() / "requeued", words[1])
