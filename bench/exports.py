"""What each export costs on a full ring, and on one ten times as large."""

import functools
from operator import itemgetter
from pathlib import Path

from figures import Row, series_of, take_turns
from harness import (
    BUILD,
    CALLS,
    THREE_COUNTERS,
    Broken,
    Command,
    Options,
    children_cpu_ms,
    need,
    preload,
    report,
    run,
    scratch,
)

FORMATS = ("pprof", "folded", "svg", "trace", "html")
CALLS_TO_FILL_A_MIB = 100_000


def fill_ring(directory: Path, mib: int) -> None:
    library = preload("many_000?", {"EVENTS": THREE_COUNTERS, "RING": f"{mib}M"})
    run([*library, CALLS, "10", mib * CALLS_TO_FILL_A_MIB], directory)
    if not report(directory)["ring"]["overwritten"]:
        raise Broken(f"the ring of {mib} MiB is not full")


def export_cost(form: str, directory: Path) -> tuple[float, float]:
    """CPU time in milliseconds, and peak resident memory in MiB."""
    peak = directory / "peak"
    # The peak of a child of ours would start from this interpreter's, so GNU time is the parent.
    launch: Command = [need("time"), "--format", "%M", "--output", peak, BUILD / "analyzer/hwprof"]
    start = children_cpu_ms()
    run([*launch, "export", "--format", form, "-o", directory / "out", directory])
    return children_cpu_ms() - start, int(peak.read_text()) / 1024


def export(options: Options) -> list[Row]:
    """`hwprof export` on a full ring"""
    mib = options.size(64)
    with scratch() as usual, scratch() as large:
        fill_ring(usual, mib)
        fill_ring(large, 10 * mib)
        runs = {
            f"{form} {directory}": functools.partial(export_cost, form, directory)
            for form in FORMATS
            for directory in (usual, large)
        }
        got = take_turns(options.rounds(7), runs)
    rows = []
    for form in FORMATS:
        ms, peak, large_ms, large_peak = (
            series_of(got[f"{form} {directory}"], itemgetter(part))
            for directory in (usual, large)
            for part in (0, 1)
        )
        rows += [
            Row(f"{form}, CPU time at {mib} MiB", ms, "ms", 2000),
            Row(f"{form}, peak memory at {mib} MiB", peak, "MiB", 300),
            Row(f"{form}, CPU time at {10 * mib} MiB / {mib} MiB", large_ms / ms, at_most=10),
            Row(f"{form}, peak memory at {10 * mib} MiB", large_peak, "MiB"),
        ]
    return rows
