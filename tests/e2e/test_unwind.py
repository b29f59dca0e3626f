"""Sampled stacks pass through every kind of frame, and their code has the right names."""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import go_support
import support

FRAMES = "unwind/frames.c"
CUT = "[unknown callers]"

# All but the C library's frames, for each kind of frames.c that runs on the CPU.
STACKS = {
    "plain": "main;plain;inlined;in_plain",
    "thread": "thread_main;in_thread",
    "signalled": "main;signalled;handler;in_handler",
    "deep": "main;deep;" + "descend;" * 100 + "in_deep",
    "cold": "main;cold;in_cold",
    "library": "main;library;in_library",
    "vdso": "main;vdso;in_vdso",
    "fiber": "fiber_main;in_fiber",
}
OWN = {name for stack in STACKS.values() for name in stack.split(";")} | {CUT}


def read_stacks(path, *options):
    """The weight of each stack, outermost frame first."""
    folded = support.hwprof("export", "--format=folded", *options, path, check=True)
    lines = (line.rsplit(" ", 1) for line in folded.stdout.splitlines())
    return {tuple(stack.split(";")): int(weight) for stack, weight in lines}


class Sampled:
    """A command's recording, in a folder that an ordinary user can write."""

    def __init__(self, *command, options=(), prefix=()):
        self.path = support.scratch_directory() / "run.hwp"
        record = [*prefix, support.HWPROF, "record", "-o", self.path, *options, "--", *command]
        self.done = support.run(record, cwd=self.path.parent, check=True)

    def stacks(self, *options):
        return read_stacks(self.path, *options)

    def functions(self):
        return {row["name"]: row for row in support.report(self.path)["samples"]["functions"]}


def share(stacks, among, where):
    """Of the weight of the stacks that have the frame `among`."""
    inside = {stack: weight for stack, weight in stacks.items() if among in stack}
    assert inside, f"no sample is in {among}"
    return sum(weight for stack, weight in inside.items() if where(stack)) / sum(inside.values())


def assert_stack(stacks, expected, least=0.9):
    """No complete stack is another, and few are cut short."""
    frames = expected.split(";")
    found = {
        ";".join(name for name in stack if name in OWN or name in frames)
        for stack in stacks
        if frames[-1] in stack and CUT not in stack
    }
    assert found == {expected}
    assert share(stacks, frames[-1], lambda stack: CUT not in stack) >= least


@pytest.mark.parametrize("method", ["perf", "ptrace"])
def test_stacks_pass_through_each_kind_of_frame(method):
    prefix = support.confine("perf-denied") if method == "ptrace" else []
    program = support.build(FRAMES, "-fomit-frame-pointer")
    stacks = Sampled(program, *STACKS, options=["--sample", "4000"], prefix=prefix).stacks()
    for kind, expected in STACKS.items():
        assert_stack(stacks, expected, least=0.7 if kind == "deep" else 0.9)
    if method == "perf":  # a late tracer has too few samples to be sure of one on this instruction
        assert any("fileno@plt" in stack for stack in stacks if "in_library" in stack)
    assert share(stacks, "in_vdso", lambda stack: stack[-1].startswith("[vdso]+")) < 0.5


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", ["-static"]),
        ("gcc", ["-fno-asynchronous-unwind-tables", "-gz"]),
        ("musl-gcc", ["-static"]),
        pytest.param("musl-gcc", [], marks=pytest.mark.slow),
        pytest.param("gcc", ["-no-pie", "-flto"], marks=pytest.mark.slow),
        pytest.param("gcc", ["-gsplit-dwarf"], marks=pytest.mark.slow),
    ],
)
def test_stacks_are_complete_however_the_program_is_built(compiler, flags):
    kinds = ["plain", "thread", "signalled", "vdso"]
    stacks = Sampled(support.build(FRAMES, *flags, compiler=compiler), *kinds).stacks()
    for kind in kinds:
        assert_stack(stacks, STACKS[kind])


def test_code_without_unwind_tables_is_followed_by_its_instructions():
    program = support.build(FRAMES, "-g0", "-fno-asynchronous-unwind-tables")
    stacks = Sampled(program, "plain", "thread").stacks()
    assert_stack(stacks, "main;plain;in_plain")
    assert_stack(stacks, STACKS["thread"])


@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_a_blocked_thread_is_unwound_without_its_frame_pointer(flag):
    stacks = Sampled(support.build(FRAMES, flag), "blocked").stacks("--event=off-cpu-with-idle")
    assert_stack(stacks, "main;blocked;descend;in_sleep")
    assert not any("detour" in stack for stack in stacks)


def test_a_huge_stack_keeps_its_inner_frames_and_costs_no_other_sample():
    stacks = Sampled(support.build(FRAMES), "huge", "plain").stacks()
    assert share(stacks, "in_huge", lambda stack: stack[:2] == (CUT, "descend")) == 1
    assert_stack(stacks, STACKS["plain"])


def section(program, name):
    """Its offset and size in the file."""
    listing = support.run([support.need("readelf"), "-SW", program], check=True).stdout
    found = re.search(rf" {re.escape(name)} +\w+ +\w+ (\w+) (\w+)", listing)
    return int(found[1], 16), int(found[2], 16)


@pytest.mark.parametrize("seed", range(int(os.environ.get("HWPROF_BROKEN_TABLES", 3))))
def test_a_broken_unwind_table_costs_no_more_than_callers(seed, tmp_path):
    program = Path(shutil.copy(support.build(FRAMES), tmp_path))
    image, generator = bytearray(program.read_bytes()), random.Random(seed)
    start, size = section(program, ".eh_frame")
    for _ in range(size // 4 ** (seed % 3)):
        image[start + generator.randrange(size)] = generator.randrange(256)
    program.write_bytes(image)
    functions = Sampled(program, "plain", "thread").functions()
    assert functions["in_plain"]["cpu_ns"]["self"] > 0 < functions["in_thread"]["cpu_ns"]["self"]


def test_tables_that_crash_libunwind_or_need_the_red_zone_are_passed():
    if os.uname().machine != "x86_64":
        support.machine_lacks("an x86-64 CPU")
    stacks = Sampled(support.build("unwind/odd_tables.c")).stacks()
    assert_stack(stacks, "main;divides;spin")
    assert_stack(stacks, "main;in_red_zone")


def test_generated_code_is_named_from_the_map_that_is_written_last():
    run = Sampled(support.build(FRAMES), "generated")
    os.unlink(re.search(r"/tmp/perf-\d+\.map", run.done.stdout)[0])
    assert_stack(run.stacks(), "main;generated;JS:*made up.js:1;in_callback")


def test_the_recording_has_names_and_lines_once_the_program_is_gone(tmp_path):
    program = shutil.copy(support.build(FRAMES), tmp_path)
    run = Sampled(program, "plain", "unlink", "cold")
    assert not os.path.exists(program)
    functions = run.functions()
    source = (support.PROGRAMS / FRAMES).read_text().splitlines()
    assert functions["inlined"]["inlined"] and not functions["inlined"]["measurable"]
    assert functions["inlined"]["file"].endswith(FRAMES)
    assert "void inlined(void)" in source[functions["inlined"]["line"] - 1]
    assert_stack(run.stacks(), STACKS["cold"])


def test_a_function_is_measurable_if_it_can_be_patched():
    functions = Sampled(support.build(FRAMES), "plain", "cold", "library").functions()
    measurable = {name for name, row in functions.items() if row["measurable"]}
    assert {"main", "in_plain", "in_cold"} <= measurable
    assert not {"_start", "inlined", "fileno@plt"} & measurable


def test_stripped_code_is_grouped_by_function_and_not_by_the_nearest_export(tmp_path):
    program, stripped = support.build(FRAMES, "-rdynamic"), tmp_path / "stripped"
    support.run([support.need("strip"), "-o", stripped, program], check=True)
    symbols = subprocess.check_output([support.need("nm"), program], text=True)
    start = {line.split()[-1]: line[:16].lstrip("0") for line in symbols.splitlines()}
    run = Sampled(stripped, "plain")
    assert_stack(run.stacks(), f"main;stripped+0x{start['plain']};stripped+0x{start['in_plain']}")
    assert not run.functions()[f"stripped+0x{start['in_plain']}"]["measurable"]


@pytest.mark.parametrize("compiler", ["g++", pytest.param("clang++", marks=pytest.mark.slow)])
def test_a_function_has_one_name_whether_it_is_inlined_or_not(compiler):
    functions = Sampled(support.build("unwind/names.cc", compiler=compiler)).functions()
    only_inlined = "store::only_inlined" + ("(int)" if compiler == "clang++" else "")
    both = {"store::local(int)", "store::Box<long>::put(long)"}
    assert {name for name in functions if re.search("local|put|only_inlined", name)} >= both
    assert {name for name in functions if name.startswith("store::")} == both | {only_inlined}
    assert all(functions[name]["partly_inlined"] for name in both)
    assert not {"local", "put", "only_inlined"} & set(functions)


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["preloaded", "injected"])
def test_stacks_pass_through_trampolines_and_thunks(flags):
    program = support.build("unwind/measured.c", *flags)
    run = Sampled(program, options=["-f", "request,inside,moved", "--sample", "4000"])
    stacks = run.stacks("--event=cpu")
    assert_stack(stacks, "main;request;inside;moved")
    assert share(stacks, "[hwprof]", lambda stack: CUT not in stack) > 0.9
    assert share(stacks, "main", lambda stack: "[hwprof]" in stack) > 0.1
    assert not any("[generated code]" in stack for stack in stacks)


def test_the_injected_library_is_known_to_a_sampler_that_was_late_at_its_start():
    program = support.build("unwind/measured.c", "-static", name="late")
    slow_disk = support.build("sampling/held_up.c", "-shared", "-fPIC", "-DSLOW_DISK")
    options, prefix = ["-f", "moved", "--sample", "4000"], support.preload_into_hwprof(slow_disk)
    stacks = Sampled(program, options=options, prefix=prefix).stacks("--event=cpu")
    assert not any("[generated code]" in stack for stack in stacks)


@pytest.mark.slow
@pytest.mark.parametrize("go", go_support.GOS)
def test_go_stacks_cross_to_the_system_stack_and_to_c(go):
    stacks = Sampled(go_support.build("unwind/stacks.go", "-ldflags=-w", go=go)).stacks()
    assert_stack(stacks, "runtime.goexit;runtime.main;main.main;main.repeat;main.inGo;main.inlined")
    assert_stack(stacks, "main.main;main.repeat;main.callC;in_c", least=0.8)
    assert any({"main.allocate", "runtime.systemstack"} <= set(stack) for stack in stacks)
    assert share(stacks, "runtime.systemstack", lambda stack: CUT not in stack) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("method", ["perf", "ptrace"])
def test_go_stacks_leave_the_runtimes_stacks_for_goroutines_that_soon_end(method):
    prefix = support.confine("perf-denied") if method == "ptrace" else []
    program = go_support.build("unwind/brief.go", CGO_ENABLED="0")
    stacks = Sampled(program, options=["--sample", "4000"], prefix=prefix).stacks("--event=cpu")
    for frame in "time.now", "runtime.sigtramp":
        assert share(stacks, frame, lambda stack: CUT not in stack) > 0.9, frame


@pytest.mark.slow
def test_stripped_go_is_named_from_its_own_table():
    program = go_support.build("unwind/stacks.go", "-ldflags=-s -w")
    assert_stack(Sampled(program).stacks(), "main.main;main.repeat;main.inGo;main.inlined")


@pytest.mark.slow
def test_javascript_is_named_from_the_map_that_node_writes():
    script = (
        "function hot(n) { return n < 2 ? n : hot(n - 1) + hot(n - 2); }"
        "console.log(`/tmp/perf-${process.pid}.map`); hot(38);"
    )
    run = Sampled(support.need("node"), "--perf-basic-prof", "-e", script)
    os.unlink(re.search(r"/tmp/perf-\d+\.map", run.done.stdout)[0])
    stacks = run.stacks()
    hot = max((name for name in run.functions() if "hot" in name), key=lambda name: "*" in name)
    assert share(stacks, hot, lambda stack: "_start" in stack) > 0.95


@pytest.mark.slow
def test_go_stacks_pass_through_the_probe():
    program = go_support.build("unwind/measured.go")
    run = Sampled(program, options=["-f", "main.short,main.leaf", "--sample", "4000"])
    stacks = run.stacks("--event=cpu")
    assert_stack(stacks, "main.main;main.request;main.short;main.leaf")
    assert share(stacks, "[hwprof]", lambda stack: CUT not in stack) > 0.9
    assert not any("[generated code]" in stack for stack in stacks)


def build_plugins(folder):
    for name in "first", "second":
        plugin = support.build("unwind/plugin.c", "-shared", "-fPIC", f"-DNAME=in_{name}")
        shutil.copy(plugin, folder / f"{name}.so")


@pytest.mark.parametrize("method", ["perf", "ptrace"])
def test_a_library_that_takes_the_place_of_another_has_its_own_names(method, tmp_path):
    prefix = support.confine("perf-denied") if method == "ptrace" else []
    build_plugins(tmp_path)
    host = support.build("unwind/plugin_host.c")
    run = Sampled(host, tmp_path / "first.so", tmp_path / "second.so", prefix=prefix)
    stacks = run.stacks()
    for name in "in_first", "in_second":
        assert_stack(stacks, f"main;run;{name}")
        assert 0.25 < share(stacks, "run", lambda stack, name=name: name in stack) < 0.75


def test_a_library_that_was_costly_to_open_does_not_lend_its_names_to_the_next(tmp_path):
    build_plugins(tmp_path)
    costly = (tmp_path / "first.so").rename(tmp_path / "costly.so")
    earlier = support.build("unwind/plugin.c", "-shared", "-fPIC")
    slow_disk = support.build("sampling/held_up.c", "-shared", "-fPIC", "-DSLOW_DISK")
    prefix = [*support.confine("perf-denied"), *support.preload_into_hwprof(slow_disk)]
    host = support.build("unwind/plugin_host.c")
    run = Sampled(host, earlier, costly, tmp_path / "second.so", prefix=prefix)
    assert share(run.stacks(), "run", lambda stack: "in_second" in stack) > 1 / 6


def test_a_library_that_was_deleted_before_is_unwound_from_memory():
    folder = support.scratch_directory()
    build_plugins(folder)
    user, library = support.unprivileged(), folder / "first.so"
    hwprof = shutil.copy(support.HWPROF, folder)
    host = [*user, support.build("unwind/plugin_host.c"), "--forever", library]
    with support.background(host) as process:
        maps = Path(f"/proc/{process.pid}/maps")
        support.wait_for(lambda: maps.read_text().count("first.so") >= 4)
        library.unlink()
        record = [hwprof, "record", "-p", process.pid, "-d", "300ms", "-o", folder / "run.hwp"]
        support.run([*user, *record], cwd=folder, check=True)
    stacks = read_stacks(folder / "run.hwp")
    inner = {stack[stack.index("main") + 1] for stack in stacks if "main" in stack}
    assert inner and all(re.fullmatch(r"run|first\.so\+0x\w+", name) for name in inner)
    assert not any(CUT in stack for stack in stacks)
