"""python -m stand_ins TOOL ARGUMENT..."""

import importlib
import sys

from . import append, shared

tool, *words = sys.argv[1:]
append(shared() / "calls", [tool, *words])
module = tool if tool in ("gcloud", "xpk", "program") else "slurm"
sys.exit(getattr(importlib.import_module(f".{module}", __package__), tool)(words))
