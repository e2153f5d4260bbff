"""Programs that stand in for the launchers' tools: they refuse what the real ones refuse, and run
the payload on this machine. They share the folder $STAND_INS, and import only the standard library.
"""

import argparse
import json
import os
import sys
from pathlib import Path


def shared():
    return Path(os.environ["STAND_INS"])


def append(file, entry):
    with file.open("a") as lines:
        lines.write(json.dumps(entry) + "\n")


def entries(file):
    text = file.read_text() if file.exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def parse(words, usage):
    """Reads `words` strictly. In `usage`: `name` is positional, `rest...` takes what remains,
    `--a=` needs a value, `--a=x|y` one of these, `--a` is a switch, and [brackets] are optional."""
    parser = argparse.ArgumentParser(allow_abbrev=False, add_help=False)
    for term in usage.split():
        name, takes_value, choices = term.strip("[]").partition("=")
        required = not term.startswith("[")
        if name.endswith("..."):
            parser.add_argument(name.rstrip("."), nargs=argparse.REMAINDER)
        elif not name.startswith("-"):
            parser.add_argument(name)
        elif takes_value:
            parser.add_argument(
                name, required=required, choices=choices.split("|") if choices else None
            )
        else:
            parser.add_argument(name, required=required, action="store_true")
    return parser.parse_args(words)


def require(condition, complaint):
    if not condition:
        sys.exit(f"ERROR: {complaint}")


def status(process):
    """As a shell gives it."""
    code = process.wait()
    return code if code >= 0 else 128 - code
