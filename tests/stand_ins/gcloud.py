"""gcloud compute tpus, after release 528. A TPU is a folder with a home for each worker."""

import os
import re
import shutil
import subprocess

from . import parse, require, shared, status

USAGES = {
    "queued-resources create": "name --node-id= --accelerator-type= --runtime-version= [--spot] "
    "[--service-account=] [--network=]",
    "queued-resources delete": "name [--force] --quiet",
    "queued-resources list": "--format=value(name.basename(),state.state)",
    "tpu-vm list": "--format=value(name.basename(),state)",
    "tpu-vm delete": "name --quiet",
    "tpu-vm scp": "source target [--worker=]",
    "tpu-vm ssh": "name [--worker=] [--ssh-flag=] --command=",
}
RUNTIMES = {"v5litepod": "v2-alpha-tpuv5-lite", "v6e": "v2-alpha-tpuv6e"}


def make_tpu(folder, state, workers=2, queued=True):
    for worker in range(workers):
        (folder / f"home {worker}").mkdir(parents=True)
    if queued:
        (folder / "queued").touch()
    set_state(folder, state)


def set_state(folder, state):
    (folder / "next").write_text(state)
    (folder / "next").replace(folder / "state")


def gcloud(words):
    command = " ".join(words[2:4])
    require(words[:2] == ["compute", "tpus"] and command in USAGES, f"no command {words[:4]}")
    flags = parse(words[4:], f"{USAGES[command]} --zone= [--project=]")
    require(not (shared() / "offline").exists(), "the network is down")
    zone = shared() / flags.zone
    if command.endswith("list"):
        return _list(zone, command.startswith("queued"))
    tpu = zone / (flags.target.split(":")[0] if command.endswith("scp") else flags.name)
    if command.endswith("create"):
        require(not tpu.exists(), "ALREADY_EXISTS")
        family, chips = re.fullmatch(r"(\w+)-(\d+)", flags.accelerator_type).groups()
        require(flags.runtime_version == RUNTIMES[family], "wrong runtime")
        return make_tpu(tpu, "WAITING_FOR_RESOURCES", max(int(chips) // 8, 1))
    require(tpu.exists(), "NOT_FOUND")
    state = (tpu / "state").read_text()
    if command.endswith("delete"):
        require((tpu / "queued").exists() == command.startswith("queued"), "wrong kind")
        require(state != "ACTIVE" or flags.force, "the node still exists")
        return shutil.rmtree(tpu)

    require(state in ("ACTIVE", "READY"), f"the TPU is {state}")
    homes = sorted(tpu.glob("home *"))
    os.environ["STAND_IN_PROCESSES"] = str(len(homes))
    homes = homes if flags.worker == "all" else [homes[int(flags.worker or 0)]]
    if command.endswith("scp"):
        for home in homes:
            shutil.copy(flags.source, home / flags.target.split(":")[1])
        return 0
    sessions = [
        subprocess.Popen(
            ["bash", "-c", flags.command],
            cwd=home,
            env=os.environ | {"HOME": str(home), "STAND_IN_PROCESS": home.name[-1]},
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        for home in homes
    ]
    for session in sessions:  # Like ssh, this returns only when nothing holds the output open.
        print(session.stdout.read().decode(), end="")
    return next(filter(None, [status(session) for session in sessions]), 0)


def _list(zone, queued):
    for tpu in zone.glob("*"):
        state = (tpu / "state").read_text()
        if (tpu / "queued").exists() == queued:
            print(f"{tpu.name}\t{state}")
        if state == "WAITING_FOR_RESOURCES":
            set_state(tpu, "FAILED" if (shared() / "no quota").exists() else "ACTIVE")
