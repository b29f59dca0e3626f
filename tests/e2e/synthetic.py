"""Writes recordings with chosen figures, from docs/format.md and without the library.

    recording = Recording(["context-switches"])
    thread = recording.thread("worker")
    thread.call("outer", 900, 2)           # time, then a value for each event
    thread.call("outer/inner", 400, 1)
    recording.save(path)

A tick is a nanosecond, so that what a report must say can be worked out by hand.
"""

import ctypes
import itertools
from ctypes import c_char, c_uint8, c_uint16, c_uint32, c_uint64

TICKS, USER, KERNEL, INCOMPLETE = 2, 4, 8, 16
SKIPPED, UNMATCHED, MATCHED, WARNING, ANSWER = range(5)
TAKEN_OFF, MAY_BEGIN_EARLY = 1024, 2048
RUNNING, EXITED = 0, 1
MONITOR_EXTENDS = 1
START_TICKS = 1000
SOURCES = {"time-ns": 0, "cpu-time-ns": 1, "context-switches": 2}
PERF, GOROUTINE, PER_CALL = 4, 6, 2


def structure(fields):
    return type("Layout", (ctypes.Structure,), {"_fields_": fields})


def layout(*groups):
    """A structure, from pairs of a type and the names of fields that have it."""
    pairs = zip(groups[::2], groups[1::2])
    return structure([(name, kind) for kind, names in pairs for name in names.split()])


Event = layout(
    *(c_uint32, "name reason remedy method flags", c_uint8, "source detail on_cpu padding"),
    *(c_uint64, "probe_inner probe_outer probe_noise"),
)
Section = layout(c_uint16, "fixed_bytes event_bytes")
Header = layout(
    *(c_char * 8, "magic", c_uint32, "version header_bytes"),
    *(c_uint64, "control ticks_per_second start_ticks start_unix_ns window_ticks paused_ticks"),
    *(c_uint64, "pause_start_ticks end_ticks run_id process_start ring_bytes"),
    *(c_uint32, "pid parent_pid clock state budget_ppm skip_slots used event_count"),
    *(c_uint32, "program command host boot_id selectors flags ring_overflowed"),
    *(c_uint32, "monitor_state monitor_pid monitor_rounds monitor_bell lineage"),
    *(c_uint64, "command_ticks"),
    *(c_uint32, "modules functions notes threads chunks stacks unused intervals ranges"),
    *(c_uint32 * 39, "other_heads", Section * 48, "sections", c_uint16 * 16, "record_bytes"),
    *(Event * 16, "events"),
)
Module = layout(c_uint32, "next path build_id padding", c_uint64, "load_bias start end load_ticks")
Function = layout(
    *(c_uint32, "next module name symbol reason flags index size"),
    *(c_uint64, "file_vaddr unattributed_calls"),
)
Note = layout(c_uint32, "next kind subject text")
ThreadHead = layout(
    *(c_uint64 * 16, "raw value", c_uint32, "next tid flags lives", c_char * 16, "name"),
    *(c_uint64, "first_ticks control", c_uint32, "nodes stats stacks skip_counters"),
    *(c_uint64 * 32, "software_counters", c_uint64, "sequence seen_sequence"),
    *(c_uint64 * 17, "seen", c_uint64 * 36, "checkpoint"),
)
Node = layout(
    *(c_uint64, "calls start_time on_cpu_time"),
    *(c_uint32, "next parent function caller stats flags inner_open open_missing"),
    *(c_uint64, "filled_time unwound resumed", layout(c_uint64, "total start") * 16, "by_event"),
)
Histogram = layout(c_uint64, "min max", c_uint32 * 48, "rows")
Stats = layout(
    *(c_uint32, "next function slowest estimate", c_uint64, "unmeasured"),
    *(c_uint32, "on_cpu padding"),
    *(layout(c_uint64, "partial", c_uint32, "histogram padding") * 16, "by_event"),
)
Estimate = layout(
    c_uint64, "weight samples", layout(c_uint64, "sum sum_high square square_high") * 16, "by_event"
)
Interval = layout(c_uint32, "next function", c_uint64, "start_ticks end_ticks")
SkipCounter = layout(c_uint64, "left calls")
SKIP_SLOTS = 16

# The directory, in order: a layout, or the sizes of an object that is not written here.
SECTIONS = [Module, Function, Note, ThreadHead, (4096, 0), (48, 8), (0, 0), Interval, (24, 0)]
SECTIONS += [Node, Stats, Histogram, (32, 8), Estimate, (80, 8), (2048, 0)]


def sizes_of(kind):
    if isinstance(kind, tuple):
        return kind
    if hasattr(kind, "by_event"):
        return kind.by_event.offset, kind.by_event.size // 16
    return ctypes.sizeof(kind), 0


def widened(kind):
    """`kind` as a later writer may have it: with more fields in each of its parts."""
    later = ("later", c_uint64 * 3)
    fields = dict(kind._fields_)
    by_event = fields.pop("by_event", None)
    fields = [*fields.items(), later]
    if by_event:
        fields.append(("by_event", structure([*by_event._type_._fields_, later]) * 16))
    return structure(fields)


class Recording:
    _pids = itertools.count(4_200_000)  # above any that Linux gives

    def __init__(self, events=(), *, run_id=1, started_s=0, size=1 << 20, wide=False):
        self.layouts = {k: widened(k) for k in SECTIONS if wide and not isinstance(k, tuple)}
        self.memory = bytearray(size)
        self.header = header = Header.from_buffer(self.memory)
        header.magic, header.version, header.control = b"HWPROF\r\n", 2, 1
        for index, kind in enumerate(SECTIONS):
            header.sections[index] = sizes_of(self.layouts.get(kind, kind))
        header.header_bytes = header.used = ctypes.sizeof(Header)
        header.ticks_per_second, header.clock = 10**9, 1
        header.start_ticks, header.start_unix_ns = (
            START_TICKS,
            (1_700_000_000 + started_s) * 10**9,
        )
        header.pid, header.run_id, header.state = next(self._pids), run_id, EXITED
        header.program = header.command = self.text("/bin/app")
        header.end_ticks = START_TICKS + 10**8
        header.skip_slots = SKIP_SLOTS
        self.events = {}
        for name in ["time-ns", *events]:
            event = self.events[name] = header.events[header.event_count]
            header.event_count += 1
            event.name, event.source, event.on_cpu = (
                self.text(name),
                SOURCES.get(name, PERF),
                PER_CALL,
            )
            event.flags = TICKS if name.endswith("time-ns") else USER | KERNEL
        self.modules, self.functions, self.thread_count = {}, {}, 0

    def reserve(self, size):
        ref = -(-self.header.used // 16) * 16
        self.header.used = ref + size
        return ref

    def new(self, kind, owner=None, head=None, **fields):
        """An object of the file, which knows its `ref`; it goes first in the list `owner.head`."""
        kind = self.layouts.get(kind, kind)
        ref = self.reserve(ctypes.sizeof(kind))
        made = kind.from_buffer(self.memory, ref)
        for part in [made, *getattr(made, "by_event", [])] if self.layouts else []:
            part.later[:] = [2**64 - 1] * 3
        made.ref = ref
        if owner:
            fields["next"] = getattr(owner, head)
            setattr(owner, head, ref)
        for name, value in fields.items():
            setattr(made, name, value)
        return made

    def text(self, text):
        data = text if isinstance(text, bytes) else text.encode()
        ref = self.reserve(len(data) + 1)
        self.memory[slice(ref, ref + len(data))] = data
        return ref

    def unavailable(self, name, reason, remedy):
        event = self.events[name]
        event.flags, event.reason, event.remedy = 1, self.text(reason), self.text(remedy)

    def note(self, kind, subject, text=""):
        fields = {"subject": self.text(subject), "text": self.text(text)}
        self.new(Note, self.header, "notes", **fields).kind = kind

    def function(self, key, name=None, symbol=None, module="/bin/app"):
        """The function that paths call `key`, which is also its name unless one is given."""
        if module not in self.modules:
            self.modules[module] = self.new(Module, self.header, "modules", path=self.text(module))
        if key not in self.functions:
            made = self.new(Function, self.header, "functions", module=self.modules[module].ref)
            made.name, made.symbol = self.text(name or key), self.text(symbol or name or key)
            made.index, made.file_vaddr = len(self.functions), 0x1000
            self.functions[key] = made
        return self.functions[key]

    def interval(self, key, start_ns, end_ns=None):
        """A time in which a function was patched, counted from the start. Oldest first."""
        made = self.new(Interval, self.header, "intervals", function=self.function(key).ref)
        made.start_ticks = START_TICKS + start_ns
        made.end_ticks = 0 if end_ns is None else START_TICKS + end_ns

    def thread(self, name="main", tid=None):
        self.thread_count += 1
        return Thread(self, name, tid or 100 + self.thread_count)

    def save(self, path):
        path.write_bytes(self.memory[: self.header.used])
        return path


class Thread:
    def __init__(self, recording, name, tid):
        self.recording, self.nodes, self.cells = recording, {}, {}
        self.head = head = recording.new(
            ThreadHead, recording.header, "threads", tid=tid, control=1
        )
        head.name = name if isinstance(name, bytes) else name.encode()
        head.first_ticks = head.raw[0] = START_TICKS + recording.thread_count
        head.value[0] = 1
        head.skip_counters = recording.reserve(SKIP_SLOTS * ctypes.sizeof(SkipCounter))

    def at(self, kind, ref):
        return self.recording.layouts.get(kind, kind).from_buffer(self.recording.memory, ref)

    def cell(self, key):
        if key not in self.cells:
            function = self.recording.function(key).ref
            self.cells[key] = self.recording.new(Stats, self.head, "stats", function=function)
        return self.cells[key]

    def node(self, path):
        if path not in self.nodes:
            above, _, key = path.rpartition("/")
            cell, parent = self.cell(key), self.node(above) if above else None
            node = self.recording.new(
                Node, self.head, "nodes", stats=cell.ref, function=cell.function
            )
            node.flags = key in above.split("/")
            if parent:
                node.parent, node.caller = parent.ref, parent.function
            self.nodes[path] = node
        return self.nodes[path]

    def _tally(self, slot, value, times):
        if not slot.histogram:
            slot.histogram = self.recording.new(Histogram, min=value).ref
        histogram = self.at(Histogram, slot.histogram)
        histogram.min, histogram.max = min(histogram.min, value), max(histogram.max, value)
        shift = max(value.bit_length() - 6, 0)
        row, column = divmod(32 * shift + (value >> shift), 32)
        histogram.rows[row] = histogram.rows[row] or self.recording.reserve(32 * 8)
        self.at(c_uint64 * 32, histogram.rows[row])[column] += times

    def call(self, path, *values, times=1, partial=(), weight=1):
        """Ended calls. `partial` has indexes of events; a `weight` is the budget's 1 in w."""
        node, cell = self.node(path), self.cell(path.rpartition("/")[2])
        node.calls += times
        for event, value in enumerate(values):
            node.by_event[event].total += value * times
            if event in partial:
                cell.by_event[event].partial += times
            else:
                self._tally(cell.by_event[event], value, times)
        if weight > 1:
            cell.estimate = cell.estimate or self.recording.new(Estimate).ref
            estimate = self.at(Estimate, cell.estimate)
            estimate.weight += (weight - 1) * times
            estimate.samples += times
            for sums, value in zip(estimate.by_event, values):
                sums.sum += (weight - 1) * value * times
                sums.square += weight * (weight - 1) * value * value * times
        return node

    def pass_over(self, key, calls):
        self.cell(key)
        self.at(SkipCounter * SKIP_SLOTS, self.head.skip_counters)[
            self.recording.function(key).index
        ].calls += calls

    def open_call(self, path, *values):
        """A call that had cost `values` by the thread's last reading. Callers come first."""
        node, head = self.node(path), self.head
        if head.value[0] == 1:
            for event, value in enumerate(values):
                head.value[event] += value
                head.raw[event] += value
        node.calls += 1
        node.start_time = node.filled_time = head.value[0] - values[0]
        for event, value in enumerate(values):
            node.by_event[event].start = head.value[event] - value
