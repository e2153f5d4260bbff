"""xpk, after release 1.16. Here, `workload create` returns only when the workload ends."""

import os
import re
import shutil
import subprocess
import time

from . import append, parse, require, shared, status

USAGES = {
    "cluster create": "--tpu-type= [--num-slices=] [--spot] [--on-demand] [--reservation=]",
    "cluster delete": "",
    "workload create": "--workload= --tpu-type= --command= [--base-docker-image=] [--script-dir=] "
    "[--max-restarts=] [--termination-grace-period-seconds=] [--priority=]",
    "workload delete": "--workload=",  # Without it, the real one deletes every workload.
    "workload list": "[--filter-by-job=]",
}
RESTARTED = (42, *range(127, 256))
# As in xpk's containers, SIGTERM is passed to the subshell around the command and no further.
WRAPPER = """trap 'kill -TERM $!' TERM; (%s) &
while kill -0 $! 2>/dev/null; do sleep 5; done; wait $!"""


def xpk(words):
    command = " ".join(words[:2])
    require(command in USAGES, f"no command {command}")
    flags = parse(words[2:], f"{USAGES[command]} --cluster= --zone= [--project=]")
    cluster = shared() / flags.zone / flags.cluster
    if command == "cluster create":
        return cluster.mkdir(parents=True)
    require(cluster.exists(), "no such cluster")
    if command == "cluster delete":
        shutil.rmtree(cluster)
    elif command == "workload list":
        print(*(workload.name for workload in cluster.glob(f"*{flags.filter_by_job}*")))
    elif command == "workload delete":
        shutil.rmtree(cluster / flags.workload)
    else:
        _run(cluster / flags.workload, flags)


def _run(workload, flags):
    require(re.fullmatch(r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?", flags.workload), "bad name")
    require(not re.search(r"\n|\$\(", flags.command), "YAML or Kubernetes would alter the command")
    require(flags.base_docker_image, "the default image's Python is too old for JAX")
    shutil.copytree(flags.script_dir, workload / "image")
    for attempt in range(int(flags.max_restarts or 0) + 1):
        pods = []
        for index in "01":
            folder = shutil.copytree(workload / "image", workload / f"{attempt}-{index}")
            env = os.environ | {"JOB_COMPLETION_INDEX": index, "STAND_IN_PROCESS": index}
            env["STAND_IN_PROCESSES"] = "2"
            pods.append(
                subprocess.Popen(["bash", "-c", WRAPPER % flags.command], cwd=folder, env=env)
            )
        append(shared() / "pods", [pod.pid for pod in pods])
        while None in (codes := [pod.poll() for pod in pods]) and not any(codes):
            time.sleep(0.01)
        for pod in pods:
            pod.terminate()
        codes = [status(pod) for pod in pods]
        if not any(codes) or any(code and code not in RESTARTED for code in codes):
            break
    append(shared() / "workloads", codes)
