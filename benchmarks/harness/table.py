"""Measurements as Markdown."""

import os
import platform
import re
from pathlib import Path

import numpy as np

START, END = "<!-- make bench: start -->", "<!-- make bench: end -->"
_COLUMNS = (
    *("Work", "Size", "Peer", "Ours", "Theirs", "Ratio", "Spread (pairs)", "Target", "Agreement"),
    *("Peak GB, ours / theirs", "Compile s, ours / theirs"),
)


def line(cells):
    return f"| {' | '.join(cells)} |"


def header(columns=_COLUMNS):
    return f"{line(columns)}\n{'|---' * len(columns)}|"


def row_line(measured):
    row, ratios, sides = measured.row, measured.ratios, (measured.ours, measured.theirs)
    ratio, agreement = np.median(ratios), measured.agreement
    verdict = "holds" if ratio >= row.target else "**missed**"
    return line(
        [
            row.work,
            row.size,
            f"{row.peer}, {measured.variant}" if measured.variant else row.peer,
            _duration(measured.ours),
            _duration(measured.theirs) + (" (scaled)" if row.scaled else ""),
            f"**{_figure(ratio)}**",
            f"{_figure(ratios.min())} to {_figure(ratios.max())} ({len(ratios)})",
            f"{row.target:g}, {verdict if agreement.holds else '**void**'}",
            agreement.measure if agreement.holds else f"**disagrees**: {agreement.measure}",
            " / ".join(_memory(side.usage) for side in sides),
            " / ".join("-" if s.compiling is None else f"{s.compiling:.1f}" for s in sides),
        ]
    )


def failed_line(row):
    return line([row.work, row.size, row.peer, "**failed**", *[""] * (len(_COLUMNS) - 4)])


def notes(measurements, data):
    """The machine, the versions, and which times are scaled."""
    ours, theirs = ([getattr(m, side).usage for m in measurements] for side in ("ours", "theirs"))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    machine = f"{cores} cores of {_processor()}, {platform.system()}"
    scaled = dict.fromkeys(f"{m.row.work}: {m.row.scaled}" for m in measurements if m.row.scaled)
    setting = f"Measured on {machine}, with {data}. Ours: {_stack(ours)}. Peers: {_stack(theirs)}."
    return "\n\n".join([setting, *scaled])


def with_table(document, table):
    before, rest = document.split(START)
    return f"{before}{START}\n\n{table}\n\n{END}{rest.split(END)[1]}"


def _figure(value):
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def _duration(timings):
    seconds = np.median(timings.seconds)
    return f"{_figure(seconds)} s" if seconds >= 1 else f"{_figure(seconds * 1e3)} ms"


def _memory(usage):
    on_device = f" + {usage['device_peak'] / 1e9:.2f} on the device" if usage["device"] else ""
    return f"{usage['peak'] / 1e9:.2f}{on_device}"


def _stack(usages):
    versions = {name: version for usage in usages for name, version in usage["versions"].items()}
    devices = sorted({usage["device"] for usage in usages} - {""})
    return ", ".join([*map(" ".join, versions.items()), *(f"on {name}" for name in devices)])


def _processor():
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.*)", listing.read_text())
    return named[1] if named else platform.machine()
