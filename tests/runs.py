"""What a run directory holds, in forms that compare."""

from tensorboardX.proto.event_pb2 import Event

from bevis_jax import files
from bevis_jax.config import flatten
from bevis_jax.runs import Run


def weights_of(folder):
    return flatten(Run.open(files.location(folder)).weights())


def curves(run, stage):
    """The history without its timings."""
    timings = "input_wait", "step_seconds"
    return [{k: v for k, v in row.items() if k not in timings} for row in run.history(stage)]


def events_in(path):
    records, events = path.read_bytes(), []
    while len(records) >= 16 + (length := int.from_bytes(records[:8], "little")):
        events.append(Event.FromString(records[12 : 12 + length]))  # Between two checksums.
        records = records[16 + length :]
    return events


def events(folder):
    return [event for path in folder.glob("events.*") for event in events_in(path)]
