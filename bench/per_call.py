"""What one call costs: under hwprof in each of its states, and under the other ways to measure."""

import math
import platform
import re
import statistics
from collections.abc import Callable, Mapping
from pathlib import Path

from figures import Row, Series, Unavailable, interleave
from harness import (
    BUILD,
    CALLS,
    THREE_COUNTERS,
    Broken,
    Command,
    Options,
    launcher,
    need,
    printed,
    profile,
    require,
    require_all_measured,
    run,
    scratch,
    total,
)

ROUNDS = 31  # on a virtual CPU, a busy neighbour on the same core splits the runs into two kinds
CALLS_A_RUN = 10_000_000  # with the first lap of the ring, and so its page faults
WARM_UP = 10_000
NEVER_CALLED = "many_9999"
HARDWARE = {"EVENTS": "cycles,instructions,cache-misses,branch-misses", "READ": "rdpmc"}
Sample = Callable[[], float]


def ns(output: str) -> float:
    return printed(output, "ns")[0]


def bare(loop: str, calls: int, threads: int = 1) -> Sample:
    return lambda: ns(run([CALLS, loop, calls, threads, WARM_UP]))


def measured(
    calls: int,
    settings: Mapping[str, str] = {},
    *,
    loop: str = "plain",
    funcs: str = "tiny",
    threads: int = 1,
    warm_up: int = WARM_UP,
    prefix: Command = (),
    build: Path = BUILD,
) -> Sample:
    def sample() -> float:
        output, recording = profile([loop, calls, threads, warm_up], funcs, settings, prefix, build)
        require_all_measured(recording, threads * (calls + warm_up))
        return ns(output)

    return sample


def counted(calls: int, funcs: str, settings: Mapping[str, str], expected: int) -> Sample:
    def sample() -> float:
        output, recording = profile(["plain", calls, 1, WARM_UP], funcs, settings)
        require("calls", total(recording, "calls"), expected)
        return ns(output)

    return sample


def uftrace(calls: int) -> float:
    with scratch() as directory:
        record = [need("uftrace"), "record", "--no-libcall", "-P", "tiny"]
        output = run([*record, CALLS, "plain", calls], directory)
        if not re.search(rf"\b{calls} +tiny$", run(["uftrace", "report"], directory), re.M):
            raise Unavailable("uftrace did not record every call")
        return ns(output)


def bpftrace(calls: int) -> float:
    """Elapsed time alone. The probes name this program's file and act in its process only."""
    script = f"""uprobe:{CALLS}:tiny /pid == cpid/ {{ @start[tid] = nsecs; }}
        uretprobe:{CALLS}:tiny /pid == cpid/ {{ @time = stats(nsecs - @start[tid]); }}"""
    try:
        output = run([need("bpftrace"), "-e", script, "-c", f"{CALLS} plain {calls}"])
    except Broken:
        raise Unavailable("bpftrace cannot attach; it needs root") from None
    if f"count {calls}," not in output:
        raise Unavailable("bpftrace did not see every call")
    return ns(output)


def switches_miscounted(prefix: Command) -> float:
    output, recording = profile(["naps", 1000], "nap,tiny", prefix=prefix)
    (nap,) = (row for row in recording["functions"] if row["symbol"].startswith("nap"))
    found: int = nap["counters"]["context-switches"]["total"]
    return max(0, printed(output, "inside")[0] - found, found - printed(output, "around")[0])


def call(options: Options) -> list[Row]:
    """One call, with time, CPU time and context switches"""
    calls = options.size(CALLS_A_RUN)
    runs = {
        "bare": bare("plain", calls),
        "floor": bare("floor", calls),
        "hwprof": measured(calls),
        "full ring": measured(calls // 2, warm_up=CALLS_A_RUN // 2),
        "no ring": measured(calls, {"RING": "0"}),
        "uftrace": lambda: uftrace(calls // 10),
        "read": bare("read", calls // 100),
        "bpftrace": lambda: bpftrace(calls // 500),
    }
    if options.baseline:
        runs["baseline"] = measured(calls, build=options.baseline)
    got = interleave(options.rounds(ROUNDS), runs)
    ours = got["hwprof"]
    rows = [
        Row("The call alone", got["bare"], "ns"),
        Row("The floor: two ordered clock reads", got["floor"], "ns"),
        Row("hwprof, every call measured and recorded", ours, "ns"),
        Row("hwprof, once the ring has all its pages", got["full ring"], "ns"),
        Row("hwprof with `HWPROF_RING=0`", got["no ring"], "ns"),
        Row("uftrace, time alone", got["uftrace"], "ns"),
        Row("A perf `read()` at each end", got["read"], "ns"),
        Row("bpftrace, time alone", got["bpftrace"], "ns"),
        Row("hwprof / floor", ours / got["floor"], at_most=1.3),
        Row("hwprof / floor, once the ring has all its pages", got["full ring"] / got["floor"]),
        Row("hwprof / uftrace", ours / got["uftrace"], at_most=1 / 2),
        Row("hwprof / `read()`", ours / got["read"], at_most=1 / 40),
        Row("hwprof / bpftrace", ours / got["bpftrace"], at_most=1 / 100),
    ]
    if options.baseline:
        rows.append(Row("hwprof / the baseline build", ours / got["baseline"], at_most=1.1))
    return rows


def arguments(options: Options) -> list[Row]:
    """One call, with an argument kept"""
    calls = options.size(CALLS_A_RUN) // 2
    runs = {
        "floor": bare("floor", calls),
        "none": measured(calls),
        "integer": measured(calls, {"ARGS": "tiny:arg1"}),
        "64 values": measured(calls, {"ARGS": "tiny:arg1"}, loop="keys"),
        "C, none": measured(calls, {"PROBE": "c"}),
        "C, integer": measured(calls, {"PROBE": "c", "ARGS": "tiny:arg1"}),
        "result": measured(calls // 10, {"ARGS": "tiny:retval"}),
        "string": measured(calls // 50, {"ARGS": "tiny:arg1/s"}, loop="text"),
    }
    got = interleave(options.rounds(ROUNDS), runs)
    floor, none = got["floor"], got["none"]
    return [
        Row("The floor", floor, "ns"),
        Row("With no argument", none, "ns"),
        Row("Added by an integer that never repeats", got["integer"] - none, "ns"),
        Row("Added by an integer with 64 values", got["64 values"] - none, "ns"),
        Row("Added by an integer, in the C probe", got["C, integer"] - got["C, none"], "ns"),
        Row("Added by a result, on the slow path", got["result"] - none, "ns"),
        Row("Added by a string", got["string"] - none, "ns"),
        Row("An integer that never repeats / floor", (got["integer"] - none) / floor, "", 1 / 4),
        Row("An integer with 64 values / floor", (got["64 values"] - none) / floor, "", 1 / 4),
    ]


def denied(options: Options) -> list[Row]:
    """One call, with `perf_event_open` denied"""
    calls = options.size(CALLS_A_RUN) // 5
    confined: Command = [launcher("confine"), "perf-denied"]
    runs = {
        "hwprof": measured(calls, prefix=confined),
        "kernel": lambda: ns(run([*confined, CALLS, "kernel", calls // 20])),
        "miscounted": lambda: switches_miscounted(confined),
    }
    got = interleave(options.rounds(ROUNDS), runs)
    return [
        Row("hwprof", got["hwprof"], "ns"),
        Row("Asking the kernel at each end", got["kernel"], "ns"),
        Row("hwprof / asking the kernel", got["hwprof"] / got["kernel"], at_most=1 / 10),
        Row("Switches miscounted in 1,000 sleeps", got["miscounted"], at_most=0),
    ]


def simulated_instructions(funcs: str, calls: int) -> Series:
    """What hwprof adds to each call. The first half, which fill its tables, are left out."""
    if platform.machine() != "x86_64":
        return Series(missing="the simulated PMU needs x86-64")
    simulator, loop = launcher("simpmu"), ("instructions", calls)
    alone = statistics.median(printed(run([simulator, CALLS, "instructions", 5]), "instructions"))
    output, recording = profile(loop, funcs, HARDWARE, [simulator])
    require_all_measured(recording, 0 if funcs == NEVER_CALLED else calls)
    counts = printed(output, "instructions")
    return Series(tuple(counts[len(counts) // 2:])) - alone


def pmu(options: Options) -> list[Row]:
    """One call, with cycles, instructions, cache-misses and branch-misses by `rdpmc`"""
    calls = options.size(CALLS_A_RUN) // 100
    got = interleave(
        options.rounds(ROUNDS), {"rdpmc": bare("rdpmc", calls), "hwprof": measured(calls, HARDWARE)}
    )
    ours = got["rdpmc"] if got["rdpmc"].missing else got["hwprof"]
    added = simulated_instructions("tiny", options.size(400))
    unselected = simulated_instructions(NEVER_CALLED, 10)
    return [
        Row("Simulated PMU: instructions added", added, at_most=300),
        Row("Simulated PMU: added to a function that is not selected", unselected, at_most=0),
        Row("Real PMU: hwprof", ours, "ns"),
        Row("Real PMU: eight ordered `rdpmc`", got["rdpmc"], "ns"),
        Row("Real PMU: hwprof / eight `rdpmc`", ours / got["rdpmc"]),
    ]


def idle(options: Options) -> list[Row]:
    """A call that is not measured"""
    calls = options.size(CALLS_A_RUN) * 2
    runs = {
        "bare": bare("plain", calls),
        "floor": bare("floor", calls // 4),
        "passed": counted(calls, "tiny", {"BUDGET": "2%"}, calls + WARM_UP),
        "paused": counted(calls, "tiny", {"PAUSED": "1"}, 0),
        "unselected": counted(calls, NEVER_CALLED, {}, 0),
    }
    got = interleave(options.rounds(ROUNDS), runs)
    return [
        Row("Under `HWPROF_BUDGET=2%`", got["passed"], "ns"),
        Row("While paused", got["paused"], "ns"),
        Row("Under the budget / floor", got["passed"] / got["floor"], at_most=1 / 2),
        Row("Paused / floor", got["paused"] / got["floor"], at_most=1 / 2),
        Row("Not selected / bare", got["unselected"] / got["bare"], at_most=1.05),
    ]


def allocation(options: Options) -> list[Row]:
    """One `malloc` and its `free`, inside a measured function"""
    calls = options.size(CALLS_A_RUN)

    def counting(events: str) -> Sample:
        def sample() -> float:
            output, recording = profile(["allocate", calls], "run_allocate", {"EVENTS": events})
            require("allocs", total(recording, "allocs"), calls, math.inf)
            return ns(output)

        return sample

    runs = {
        "floor": bare("floor", calls // 2),
        "bare": bare("allocate", calls),
        "allocs": counting("allocs,alloc-bytes"),
        "frees": counting("allocs,alloc-bytes,frees"),
    }
    got = interleave(options.rounds(ROUNDS), runs)
    added = got["allocs"] - got["bare"]
    return [
        Row("The pair alone", got["bare"], "ns"),
        Row("Added by `allocs,alloc-bytes`", added, "ns"),
        Row("Added by `allocs,alloc-bytes,frees`", got["frees"] - got["bare"], "ns"),
        Row("Counting an allocation / floor", added / got["floor"], at_most=1 / 2),
    ]


def waits(options: Options) -> list[Row]:
    """One call, one system call and one wait, with the `waits` events"""
    calls = options.size(CALLS_A_RUN) // 2
    events = {"EVENTS": f"{THREE_COUNTERS},waits"}

    def inside_a_call(loop: str, count: int, prefix: Command = ()) -> Sample:
        def sample() -> float:
            output, recording = profile([loop, count], f"run_{loop}", events, prefix)
            require_all_measured(recording, 1)
            require("sleep-ns", total(recording, "sleep-ns"), int(loop == "sleeps"), math.inf)
            return ns(output)

        return sample

    confined: Command = [launcher("confine"), "perf-denied"]
    runs = {
        "ordinary": measured(calls),
        "waits": measured(calls, events),
        "bare system call": bare("system_calls", calls // 10),
        "system call": inside_a_call("system_calls", calls // 10),
        "bare denied": lambda: ns(run([*confined, CALLS, "system_calls", calls // 10])),
        "denied": inside_a_call("system_calls", calls // 10, confined),
        "bare sleep": lambda: ns(run([CALLS, "sleeps", calls // 1000])),
        "sleep": inside_a_call("sleeps", calls // 1000),
    }
    if options.baseline:
        runs["baseline"] = measured(calls, build=options.baseline)
    got = interleave(options.rounds(ROUNDS), runs)
    rows = [
        Row("An ordinary call", got["ordinary"], "ns"),
        Row("A call that does not wait, with `waits`", got["waits"], "ns"),
        Row("With `waits` / ordinary", got["waits"] / got["ordinary"], at_most=1.2),
        Row("A system call that fails at once, alone", got["bare system call"], "ns"),
        Row("Added to it", got["system call"] - got["bare system call"], "ns"),
        Row("Added, with `perf_event_open` denied", got["denied"] - got["bare denied"], "ns"),
        Row("The CPU time of a short sleep, alone", got["bare sleep"], "ns"),
        Row("Added to it", got["sleep"] - got["bare sleep"], "ns"),
    ]
    if options.baseline:
        ratio = got["ordinary"] / got["baseline"]
        rows.append(Row("Ordinary / the baseline build", ratio, at_most=1.1))
    return rows


def crowd(options: Options) -> list[Row]:
    """One call, among other threads, functions and modules"""
    calls = options.size(CALLS_A_RUN)
    runs = {
        "one": measured(calls),
        "two": measured(calls // 2, threads=2),
        "floor": bare("floor", calls // 2),
        "two floors": bare("floor", calls // 2, threads=2),
        "selected": measured(calls, funcs="tiny,many_0???"),
        "called": measured(calls, loop="1000", funcs="many_0???"),
        "one module": measured(calls // 2, loop="one_module"),
        "eight modules": measured(calls // 2, loop="eight_modules"),
    }
    got = interleave(options.rounds(ROUNDS), runs)
    from_eight = got["eight modules"] / got["one module"]
    return [
        Row("Two threads in one function / one thread", got["two"] / got["one"], at_most=1.15),
        Row("The same for the floor, which shares nothing", got["two floors"] / got["floor"]),
        Row("1,000 functions selected, one called / one", got["selected"] / got["one"], "", 1.3),
        Row("1,000 selected and called in turn / one", got["called"] / got["one"], "", 1.3),
        Row("Called from eight modules in turn / from one", from_eight, "", 1.15),
    ]
