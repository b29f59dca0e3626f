"""Writes sampled recordings with chosen figures, from docs/format.md and without the sampler.

    samples = Samples()
    thread = samples.thread("worker")
    thread.on_cpu("main;parse:12;+next_token:40", 300)  # outermost first; + is inlined, :N a line
    thread.waiting("main;commit", "fsync", 50)
    samples.save(path)

A sample stands for a millisecond. "name@MODULE" puts a function into another module, and
"name#FILE" gives its source file. A stack that starts with "?" is cut short.
"""

import ctypes
import itertools
import re
import struct
import zlib

from synthetic import TICKS, Header, Recording

ATTACHED, COMPACT, SAMPLED = 4, 1 << 16, 1 << 18
ON_CPU, WAITING, RUNNABLE = range(3)
EXITED = 1
MS = 1_000_000
FRAME = re.compile(r"(\+?)(.*?)(?:@([^#]*?))?(?:#(.*?))?(?::(\d+))?", re.S)
_serials = itertools.count(1)


def number(*values):
    packed = bytearray()
    for value in values:
        while value >= 0x80:
            packed.append(value & 0x7F | 0x80)
            value >>= 7
        packed.append(value)
    return bytes(packed)


def text(value):
    value = value.encode(errors="surrogateescape") if isinstance(value, str) else bytes(value)
    return number(len(value)) + value


def name(value):
    """Every name is written out; a writer may refer to an earlier one instead."""
    return number(0) + text(value)


def item(body):
    return struct.pack("<I", len(body)) + body


def items(bodies):
    bodies = list(bodies)
    return number(len(bodies)) + b"".join(map(item, bodies))


def index_in(table, key):
    return table.setdefault(key, len(table))


class Samples:
    def __init__(self, program="/usr/bin/app", *, pid=100, duration_ms=1000, lost=0, **settings):
        """`settings` are hz, method, event, run_id, attached and warnings."""
        self.program, self.pid, self.duration_ms, self.lost = program, pid, duration_ms, lost
        self.serial = next(_serials)
        self.settings = {"hz": 1000, "method": "perf", "event": "cpu-clock", "warnings": []}
        self.settings |= {"run_id": 7000 + self.serial} | settings
        self.processes = {(pid, program): 0}
        self.threads, self.modules, self.locations, self.nodes = {}, {}, {}, {}
        self.functions, self.counts = {}, []

    def thread(self, name="app", *, tid=None, pid=None, program=None):
        pid = pid or self.pid
        process = index_in(self.processes, (pid, program or self.program))
        key = (process, pid + len(self.threads) if tid is None else tid, name)
        return Thread(self, index_in(self.threads, key))

    def address_of(self, function):
        """Where a machine function starts."""
        return 0x1000 * (1 + index_in(self.functions, function))

    def node(self, stack):
        groups = []
        for frame in filter(None, stack.split(";")):
            inlined, function, module, file, line = FRAME.fullmatch(frame).groups()
            if not inlined:
                groups.append([index_in(self.modules, module or self.program)])
            groups[-1].append((function, file or "app.c", int(line or 0)))
        node = None
        for group in groups:
            node = index_in(self.nodes, (node, index_in(self.locations, tuple(group))))
        return node

    def _location(self, module, *sources, index):
        start = self.address_of(sources[0][0])
        return number(module, start + index, start, 1) + items(
            name(function)
            + name("" if "+0x" in function else function)
            + name(file)
            + number(line, 1)
            for function, file, line in reversed(sources)
        )

    def _set(self, start_unix_ns):
        settings = self.settings
        return (
            number(settings["hz"])
            + text(settings["method"])
            + text(settings["event"])
            + number(0, start_unix_ns, self.duration_ms * MS, self.lost)
            + items(
                number(pid, self.pid if pid != self.pid else 1, 5) + name(program) + name(program)
                for pid, program in self.processes
            )
            + items(number(process, tid) + name(title) for process, tid, title in self.threads)
            + items(number(0) + text(path) + text("") + number(0) for path in self.modules)
            + items(self._location(*key, index=index) for key, index in self.locations.items())
            + number(len(self.nodes))
            + b"".join(
                number(0 if parent is None else index - parent, location)
                for (parent, location), index in self.nodes.items()
            )
            + items(self.counts)
            + items(map(text, settings["warnings"]))
        )

    def save(self, path):
        header = Header(magic=b"HWPROF\r\n", version=2, control=1, clock=1, state=EXITED)
        header.header_bytes = ctypes.sizeof(Header)
        header.ticks_per_second, header.event_count = 10**9, 1
        header.start_unix_ns = 1_800_000_000 * 10**9 + self.serial * 10**10
        header.run_id, header.pid = self.settings["run_id"], self.pid
        header.flags = COMPACT | SAMPLED | (ATTACHED if self.settings.get("attached") else 0)
        header.sections = Recording([]).header.sections
        header.events[0].name, header.events[0].flags = header.header_bytes + 24, TICKS
        duration = self.duration_ms * MS
        process = (
            text(header)
            + b"".join(map(text, [self.program, self.program, "host", "", f"/{self.pid}.5"]))
            + number(EXITED, 0, 0)
            + b"".join(map(text, ["time-ns", "", "", ""]))
            + number(0, duration, duration, 0, 0, 0)
            + number(*[0] * 7)  # lists of what was measured
            + number(0, 0, 0, 0)  # it is no sum
            + number(1)
            + item(self._set(header.start_unix_ns))
        )
        plain, strings = items([process]), b"time-ns\0"
        body, body_offset = zlib.compress(plain), header.header_bytes + 24 + len(strings)
        header.used = body_offset + len(body)
        compact = struct.pack("<QQQ", body_offset, len(body), len(plain))
        path.write_bytes(bytes(header) + compact + strings + body)
        return path


class Thread:
    def __init__(self, samples, index):
        self.samples, self.index = samples, index

    def _add(self, stack, state, system_call, count, ns, events=0):
        node = self.samples.node(stack.removeprefix("?"))
        self.samples.counts.append(
            number(self.index, 0 if node is None else node + 1, 1 if system_call else 0)
            + name(system_call)
            + number(state, stack.startswith("?"), count, ns, events)
        )
        return self

    def on_cpu(self, stack, count):
        return self._add(stack, ON_CPU, "", count, count * MS)

    def events(self, stack, count, period):
        """Samples of an event that is no clock."""
        return self._add(stack, ON_CPU, "", count, 0, count * period)

    def waiting(self, stack, system_call, count):
        return self._add(stack, WAITING, system_call, count, count * MS)

    def runnable(self, stack, count, ms=None):
        return self._add(stack, RUNNABLE, "", count, (ms or count) * MS)
