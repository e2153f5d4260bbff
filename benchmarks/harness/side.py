"""A worker process, which is suspended whenever it is not being asked for something."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]


class Side:
    def __init__(self, python, module, name, inputs_file, environment):
        self._label, self._results_file = module, inputs_file.with_name("results.npz")
        self._process = subprocess.Popen(
            [python, "-m", "benchmarks.harness.worker", module, str(name), inputs_file],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=ROOT,
            env=os.environ | environment,
            process_group=0,
        )

    def __enter__(self):
        try:
            self.variants = self._reply()
        except BaseException:
            self.close()
            raise
        self.variant = self.variants[0]
        return self

    def __exit__(self, *error):
        self.close()

    def close(self):
        if self._process.returncode is None:
            self._signal(signal.SIGKILL)
            self._process.communicate()

    def first_call(self):
        """Its timing, and its results."""
        timing = self.call(str(self._results_file))
        with np.load(self._results_file) as results:
            return timing, dict(results)

    def call(self, save_to=""):
        return self._ask({"variant": self.variant, "save_to": save_to})

    def usage(self):
        return self._ask({})

    def _ask(self, request):
        self._signal(signal.SIGCONT)
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self._reply()

    def _reply(self):
        line = self._process.stdout.readline()
        if not line:
            raise ChildProcessError(f"{self._label} ended with status {self._process.wait()}")
        # Thread pools spin for a while after their work, on the cores that the other side needs.
        self._signal(signal.SIGSTOP)
        return json.loads(line)

    def _signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)
