"""Go's table of functions, selectors for Go names, and the patches of Go functions."""

import json
import os
import re

import go_support
import pytest
import support

TOOLS = support.BUILD / "tests" / "unit" / "go"
SLOW = pytest.mark.slow
GOS = ["debian", pytest.param("current", marks=SLOW), pytest.param("oldest", marks=SLOW)]
EXTERNAL_PIE = ("-buildmode=pie", "-ldflags=-linkmode=external")

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="Go is patched on x86-64")


def listing(program, selectors):
    done = support.hwprof("list", "--format", "json", program, selectors, check=True)
    return json.loads(done.stdout)


def names(program, selectors):
    return sorted(row["name"] for row in listing(program, selectors)["functions"])


def why_skipped(program, selector):
    (skip,) = listing(program, selector)["skipped"]
    return skip["reason"]


def record(directory, selectors, *command, env=None):
    """The program's output, which must be that of a bare run, and the report."""
    path = directory / "run.hwp"
    words = ["record", "-f", selectors, "-o", path, "--", *command]
    done = support.hwprof(*words, env=env, check=True)
    assert done.stdout.startswith(support.run(command, check=True).stdout)
    return support.report(path)


def stripped(program):
    copy = support.scratch_directory() / program.name
    support.run(["strip", "-o", copy, program], check=True)
    return copy


@pytest.mark.parametrize("go", GOS)
@pytest.mark.parametrize("flags", [(), pytest.param(EXTERNAL_PIE, marks=SLOW)])
def test_names_files_and_lines_are_those_that_the_runtime_gives(go, flags):
    program = go_support.build("go/own_table.go", *flags, go=go)
    main = int(re.search(r"(\w+) . main\.main$", support.run(["nm", program]).stdout, re.M)[1], 16)
    version, *lines = support.run([program], check=True).stdout.splitlines()
    rows = [(main + int(pc), frame) for pc, *frame in (line.split("\t") for line in lines)]
    addresses = "".join(f"{pc:x}\n" for pc in dict(rows))
    read = support.run([TOOLS / "go_dump", stripped(program)], input=addresses, check=True)
    frames = {}
    for pc, *frame in (line.split("\t") for line in read.stdout.splitlines()[1:]):
        frames.setdefault(int(pc, 16), []).append(frame[:3])
    assert read.stdout.startswith(version + "\n")
    assert frames[rows[0][0]] == [frame for _, frame in rows[:3]]
    assert [frame[0] for _, frame in rows[:3]] == ["main.inner", "main.middle", "main.outer"]
    # The runtime elides type arguments, and has no name for its table's first function.
    plain = [(pc, frame) for pc, frame in rows[3:] if frame[0] and "[" not in frame[0]]
    assert len(plain) > 3000 and [row for row in plain if frames[row[0]][0] != row[1]] == []


def check_shapes(directory, program):
    report = record(directory, "*", program)
    counts = dict(line.split() for line in support.run([program]).stdout.splitlines()[:-1])
    for name, count in counts.items():
        row = support.function(report, name)
        unwound = 120 if name == "main.load" else 0
        assert (name, row["calls"], row["unwound"]) == (name, int(count), unwound)
        assert row["measured"] == int(count)
    return report


@pytest.mark.parametrize("go", GOS)
def test_functions_of_every_shape_are_counted_exactly_while_go_preempts_them(tmp_path, go):
    report = check_shapes(tmp_path, go_support.build("go/shapes.go", go=go))
    (caveat,) = support.function(report, "main.sometimesInlined")["caveats"]
    assert caveat["kind"] == "inlined" and "'main.work'" in caveat["text"]
    assert not support.function(report, "main.table").get("caveats")
    assert not report.get("inlining_unknown")
    assert not [row for row in report["functions"] if row["name"].startswith("runtime.")]


@SLOW
@pytest.mark.parametrize("flags", [("-gcflags=-N -l",), ("-race",), EXTERNAL_PIE])
def test_so_are_those_of_other_builds(tmp_path, flags):
    check_shapes(tmp_path, go_support.build("go/shapes.go", *flags))


@pytest.mark.parametrize(
    "program", ["go", *(pytest.param(name, marks=SLOW) for name in ("etcd", "prometheus"))]
)
def test_nearly_all_of_a_real_program_is_patched_and_each_patch_does_what_the_original_did(program):
    path = os.path.realpath(support.need(program))
    found = json.loads(support.run([TOOLS / "go_check", path], check=True).stdout)
    assert found["measured"] > 5000 and found["missing_hooks"] == 0
    assert found["entry_only"] + found["refused"] < found["measured"] / 1000 + 5


@SLOW
def test_so_does_each_patch_of_the_current_compilers_short_epilogues():
    root = support.run([support.current_go(), "env", "GOROOT"], check=True).stdout.strip()
    found = json.loads(support.run([TOOLS / "go_check", f"{root}/bin/go"], check=True).stdout)
    assert found["islands"] > 50 and found["entry_only"] < found["measured"] / 1000


def test_a_function_goes_by_its_name_or_a_tail_after_a_slash():
    go = os.path.realpath(support.need("go"))
    close = "net/http.(*Transport).RoundTrip"
    assert names(go, close) == names(go, "http.(*Transport).RoundTrip") == [close]
    assert names(go, "http.(*Transport).Round*") == [close]
    assert names(go, "ttp.(*Transport).RoundTrip,http.(*port).RoundTrip") == []
    for typed in ("http.Transport.RoundTrip", "(*Transport).RoundTrip", "Transport.RoundTirp"):
        assert f"'{close}'" in why_skipped(go, typed)


@pytest.mark.parametrize("go", GOS[:2])
def test_generics_closures_and_repeated_names(tmp_path, go):
    program = go_support.build("go/names.go", go=go)
    selectors = "main.Sum,main.(*Box[...]).Get,main.nest.func1,main.file.clone"
    rows = record(tmp_path, selectors, program)["functions"]
    assert sorted((row["name"].split("[")[0], row["calls"]) for row in rows) == [
        ("main.(*Box", 1),
        ("main.Sum", 1),
        ("main.Sum", 2),
        ("main.file.clone", 1),
        ("main.nest.func1", 1),
    ]
    for row in rows:
        assert row["name"] in names(program, row["name"])


def test_patterns_leave_out_the_runtime_and_assembly(tmp_path):
    program = go_support.build("go/shapes.go")
    assert "patterns leave out Go's runtime" in why_skipped(program, "runtime.gc*")
    assert "assembly" in why_skipped(os.path.realpath(support.need("go")), "big.addMulVV?")
    rows = listing(program, "runtime.GC,runtime.memmove,runtime.casgstatus")["functions"]
    reasons = {row["name"]: row.get("reason") for row in rows}
    assert len(rows) == 3 and not reasons["runtime.GC"]
    assert "assembly" in reasons["runtime.memmove"]
    assert "outside any goroutine" in reasons["runtime.casgstatus"]
    report = record(tmp_path, "runtime.gopanic,runtime.casgstatus,runtime.mallocgc", program)
    assert support.function(report, "runtime.gopanic")["calls"] == 120
    assert [skip["name"] for skip in report["skipped"]] == ["runtime.casgstatus"]


@pytest.mark.parametrize("go", GOS[:2])
def test_naming_every_function_of_the_runtime_does_no_harm(tmp_path, go):
    program = go_support.build("go/shapes.go", go=go)
    symbols = re.findall(r" [tT] (runtime\.[\w.(*)]+)$", support.run(["nm", program]).stdout, re.M)
    (tmp_path / "names").write_text("\n".join(["main.*", *symbols]))
    report = record(tmp_path, f"@{tmp_path / 'names'}", program)
    assert support.function(report, "main.table")["calls"] == 120000
    assert support.function(report, "runtime.gopanic")["calls"] == 120


def test_a_function_that_is_inlined_everywhere_is_said_to_be():
    program = stripped(go_support.build("go/shapes.go"))
    reason = why_skipped(program, "main.alwaysInlined")
    assert "inlined everywhere, into 'main.work'" in reason and "//go:noinline" in reason
    assert "main.alwaysInlined" in support.hwprof("list", program, "main.*", check=True).stdout


GETTERS = "main.(*pair).onlyInlined,main.alsoCalled,main.kept,main.keptUnused"


def marked(rows):
    return {row["name"].split(".")[-1] for row in rows if row.get("caveats")}


@pytest.mark.parametrize("go", GOS)
def test_a_function_that_can_be_inlined_without_a_trace_is_marked(tmp_path, go):
    program = stripped(go_support.build("go/getters.go", go=go))
    report = record(tmp_path, GETTERS, program)
    assert (len(report["functions"]), marked(report["functions"])) == (2, {"alsoCalled"})
    assert (len(report["uncalled"]), marked(report["uncalled_caveats"])) == (2, {"onlyInlined"})


def test_a_small_function_whose_source_is_missing_is_not_said_to_be_uncalled(tmp_path):
    report = record(tmp_path, GETTERS, go_support.build("go/getters.go", "-trimpath"))
    assert marked(report["uncalled_caveats"]) == {"onlyInlined", "keptUnused"}
    assert "without a trace" in report["inlining_unknown"]


def test_a_build_without_inlining_has_no_marks(tmp_path):
    report = record(tmp_path, GETTERS, go_support.build("go/getters.go", "-gcflags=-l"))
    assert len(report["functions"]) == 3 and not marked(report["functions"])
    assert not report["uncalled_caveats"]


@pytest.mark.parametrize(
    "old, new, reason",
    [
        (rb"go1\.\d\d(?=[.\d]*.{1,3}0w\xaf)", b"go1.99", "built by go1.99"),
        (rb"\x04goid", b"\x04xoid", "cannot verify the layout of runtime.g"),
        (rb"runtime\.sigtramp\0", b"runtime.sigtrump\0", "cannot patch the scheduler"),
    ],
)
def test_a_runtime_that_cannot_be_verified_is_refused_by_name(tmp_path, old, new, reason):
    original = go_support.build("go/names.go")
    program = tmp_path / "changed"
    changed, count = re.subn(old, new, original.read_bytes(), flags=re.S)
    program.write_bytes(changed)
    program.chmod(0o755)
    (row,) = listing(program, "main.nest")["functions"]
    assert count and not row["patchable"] and reason in row["reason"]
    assert reason in record(tmp_path, "main.nest", program)["skipped"][0]["reason"]


@SLOW
@pytest.mark.parametrize("mode", ["off", "by GODEBUG", "by default"])
def test_the_fips_module_is_measured_unless_it_checks_its_own_code(tmp_path, mode):
    flags = ["-ldflags=-X runtime.godebugDefault=fips140=on"] if mode == "by default" else []
    program = go_support.build("go/hashes.go", *flags, go="current")
    env = {"GODEBUG": "fips140=on" if mode == "by GODEBUG" else ""}
    name = "crypto/internal/fips140/sha256.(*Digest).checkSum"
    report = record(tmp_path, f"main.main,{name}", program, env=env)
    if mode == "off":
        assert support.function(report, name)["measured"] == 100
    else:
        assert "FIPS mode" in report["skipped"][0]["reason"]


@SLOW
@pytest.mark.parametrize("linker", ["external", "internal", "internal -s"])
def test_c_code_is_measured_whichever_linker_made_the_program(tmp_path, linker):
    program = go_support.build("go/calls_c.go", f"-ldflags=-linkmode={linker}")
    report = record(tmp_path, "c_outer,c_inner,main.double", program)
    for name in ("c_outer", "c_inner", "main.double"):
        assert support.function(report, name)["measured"] == 100


@SLOW
def test_go_in_a_library_is_refused_and_its_c_code_is_measured(tmp_path):
    library = go_support.build("go/calls_c.go", "-buildmode=c-shared")
    report = record(tmp_path, "c_inner,main.double", support.build("go/opens_library.c"), library)
    assert support.function(report, "c_inner")["measured"] == 100
    assert "shared library" in report["skipped"][0]["reason"]


@SLOW
def test_a_plugin_is_refused_and_the_program_that_opens_it_is_measured(tmp_path):
    plugin = go_support.build("go/calls_c.go", "-buildmode=plugin")
    program = go_support.build("go/opens_plugin.go")
    report = record(tmp_path, "main.call,*.double,fmt.*", program, plugin)
    assert support.function(report, "main.call")["measured"] == 1
    (skip,) = [skip for skip in report["skipped"] if skip["name"].endswith(".double")]
    assert "plugin" in skip["reason"]
