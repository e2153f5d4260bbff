"""A working tree with the launchers, and a PATH on which no real cloud tool can be found."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from . import entries

HERE = Path(__file__).parent
LAUNCH = HERE.parents[1] / "launch"
SYSTEM = """awk bash cat cksum cp cut date dirname env git gzip ln mkdir paste ps rm sed sort tail
tar"""
TOOLS = ("gcloud", "xpk", "sbatch", "srun", "scancel", "squeue", "scontrol")
SHIPPED = {
    ".gitignore": "/runs/\n/data/\n.venv*/\n",
    "setup.cfg": "edited",
    "configs/mine.py": "the config",
    "-new 'file'.py": "untracked",
}


def write_script(file, text):
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)


def stand_in(tool):
    python, tests = shlex.quote(sys.executable), shlex.quote(str(HERE.parent))
    code = "import sys; sys.path.append(sys.argv.pop(1)); import stand_ins.__main__"
    return f'exec {python} -IS -c "{code}" {tests} {tool} "$@"'


def make_path(folder):
    for name in SYSTEM.split():
        (folder / name).symlink_to(shutil.which(name))
    for name in TOOLS:
        write_script(folder / name, stand_in(name))
    write_script(folder / "sleep", f"exec {shutil.which('sleep')} 0.03")
    write_script(
        folder / "nvidia-smi",
        '[ "$*" = "--query-gpu=index --format=csv,noheader" ] && printf "0\\n1\\n2\\n"',
    )
    write_script(
        folder / "python3",
        '[ "$*" = "-m pip install --quiet --upgrade --target ../uv uv" ] && mkdir -p ../uv/bin &&'
        f" cp {shlex.quote(str(HERE / 'uv'))} ../uv/bin/",
    )
    return folder


class World:
    def __init__(self, folder, path):
        self.folder, self.shared = folder, folder / "shared"
        self.tree = folder / "my 'tree' $(x) 5%"
        self.launchers = []
        shutil.copytree(LAUNCH, self.tree / "launch")
        for made in (self.shared, folder / "tmp"):
            made.mkdir()
        self.env = {
            "PATH": str(path),
            "HOME": str(folder),
            "TMPDIR": str(folder / "tmp"),
            "STAND_INS": str(self.shared),
        }
        self.write({"setup.cfg": "as added", "deleted.py": ""})
        for command in ("init", "add ."):
            git = ["git", *command.split()]
            subprocess.run(git, cwd=self.tree, env=self.env, check=True, capture_output=True)
        (self.tree / "deleted.py").unlink()
        self.write(SHIPPED | {"data/scan.ply": "", ".venv/big": "", "runs/old/run.json": ""})
        write_script(self.shared / "bevis-jax", stand_in("program"))
        self.plan({})

    def write(self, files):
        for name, text in files.items():
            (self.tree / name).parent.mkdir(parents=True, exist_ok=True)
            (self.tree / name).write_text(text)

    def plan(self, steps):
        (self.shared / "plan").write_text(json.dumps(steps))

    def happen(self, event):
        (self.shared / event).touch()

    def start(self, line, *words):
        """Starts "tpu run --zone=z" and the like, as from a terminal of its own."""
        script, *options = line.split()
        log = self.folder / f"output {len(self.launchers)}"
        with log.open("w") as output:
            launcher = subprocess.Popen(
                [self.tree / f"launch/{script}.sh", *options, *words],
                cwd=self.tree,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        launcher.output = log.read_text
        self.launchers.append(launcher)
        return launcher

    def run(self, line, *words, status=0):
        return self.ended(self.start(line, *words), status)

    def ended(self, launcher, status=0):
        assert launcher.wait(60) == status, launcher.output()
        return launcher.output()

    def hang_up(self, launcher):
        os.killpg(launcher.pid, signal.SIGHUP)
        launcher.wait(60)

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, [each.output() for each in self.launchers]
            time.sleep(0.01)

    def read(self, name):
        return entries(self.shared / name)

    def starts(self, at_least=0):
        self.until(lambda: len(self.read("starts")) >= at_least)
        return self.read("starts")

    def calls(self, *words):
        return [call for call in self.read("calls") if set(words) <= set(call)]

    def close(self):
        self.happen("finish")
        for launcher in self.launchers:
            if launcher.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(launcher.pid, signal.SIGKILL)
                launcher.wait()
