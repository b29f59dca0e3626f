"""Marks on functions that an optimiser inlined or merged, with every form of debug information."""

import json
import os
import shutil
import struct

import pytest
import support

SOURCES = support.PROGRAMS / "optimised"


def build(directory, *flags, sources=("first.c", "second.c"), compiler="gcc"):
    paths = [SOURCES / source for source in sources]
    command = [support.need(compiler), "-O2", *paths, *flags, "-o", "app"]
    support.run(command, cwd=directory, check=True)
    return directory / "app"


def tool(directory, name, *arguments):
    support.run([support.need(name), *arguments], cwd=directory, check=True)


def listing(program, selectors, **options):
    done = support.hwprof("list", "--format=json", program, selectors, check=True, **options)
    return json.loads(done.stdout)


def caveats(row):
    return {caveat["kind"]: caveat["text"] for caveat in row.get("caveats", [])}


def marks(report, name):
    """The kinds of caveat of each function of this name, by address."""
    return [sorted(caveats(row)) for row in report["functions"] if row["name"] == name]


def record(program, selectors, **options):
    return support.profile([program], selectors, program.parent, **options)


def check_inlining(program):
    run = record(program, "step@app,leaf,helper,gone", env={"HWPROF_STACKS": "all"})
    report = run.report()
    assert "'main'" in caveats(support.function(report, "step"))["inlined"]
    assert marks(report, "leaf") == [[]]
    # first.c's helper is also inlined; second.c's has the same name and line, and is not.
    helpers = [row for row in report["functions"] if row["name"] == "helper"]
    assert {row["calls"]: sorted(caveats(row)) for row in helpers} == {1: ["inlined"], 7: []}
    assert "inlined everywhere, into 'outer'" in report["skipped"][0]["reason"]
    assert "inlining_unknown" not in report
    stacks = support.hwprof("report", "-f", "leaf", *run.recordings, check=True).stdout
    assert [line for line in stacks.splitlines() if "gone" in line and "second.c:21" in line]
    assert marks(listing(program, "step@app"), "step") == [["inlined"]]


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-g"),
        ("gcc", "-g1"),
        ("gcc", "-g -flto"),
        ("gcc", "-gdwarf-4 -gsplit-dwarf"),
        ("gcc", "-gdwarf-5 -gsplit-dwarf -gz"),
        ("clang", "-g"),
        ("clang", "-gline-tables-only"),
        ("clang", "-g -flto=thin -fuse-ld=lld"),
        ("clang", "-gdwarf-4 -gsplit-dwarf"),
        ("clang", "-gdwarf-5 -gsplit-dwarf -ffunction-sections"),
    ],
)
def test_inlined_copies_are_marked(compiler, flags, tmp_path):
    check_inlining(build(tmp_path, *flags.split(), compiler=compiler))


@pytest.mark.parametrize(
    "compiler, version, packer",
    [("gcc", 4, "dwp"), ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp")],
)
def test_a_dwp_file_serves_for_the_dwo_files(compiler, version, packer, tmp_path):
    program = build(tmp_path, f"-gdwarf-{version}", "-gsplit-dwarf", compiler=compiler)
    parts = sorted(tmp_path.glob("*.dwo"))
    tool(tmp_path, packer, "-o", "app.dwp", *parts)
    for part in parts:
        part.unlink()
    check_inlining(program)


def test_a_debug_file_and_its_dwz_file_are_read(tmp_path):
    program = build(tmp_path, "-g")
    shutil.copy(program, tmp_path / "sibling")
    tool(tmp_path, "dwz", "-m", "common.debug", "app", "sibling")
    tool(tmp_path, "objcopy", "--only-keep-debug", "app", "app.debug")
    tool(tmp_path, "objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app")
    check_inlining(program)
    (tmp_path / "common.debug").unlink()
    assert "dwz" in listing(program, "step@app")["inlining_unknown"]


@pytest.mark.parametrize(
    "flags, change, cause",
    [
        ([], None, "app has no debug information"),
        (["-g"], lambda app: app.unlink(), "app is not on this machine"),
        (["-g"], lambda app: build(app.parent, "-g", "-O1"), "app is now another build"),
        (["-g", "-Wl,--build-id=none"], lambda app: os.utime(app, (4e9, 4e9)), "has changed"),
        (["-g", "-gsplit-dwarf"], lambda app: next(app.parent.glob("*.dwo")).unlink(), ".dwo"),
    ],
)
def test_a_report_says_once_when_it_cannot_tell(flags, change, cause, tmp_path):
    program = build(tmp_path, *flags)
    run = record(program, "step@app,leaf")
    if change:
        change(program)
    assert cause in run.report()["inlining_unknown"]
    assert support.hwprof("report", *run.recordings).stdout.count("cannot tell") == 1


def test_code_built_without_debug_information_is_not_taken_as_exact(tmp_path):
    tool(tmp_path, "gcc", "-O2", "-c", SOURCES / "first.c")
    program = build(tmp_path, "-g", "first.o", sources=["second.c"])
    assert "for some of them" in listing(program, "step@app")["inlining_unknown"]
    assert "inlining_unknown" not in listing(program, "leaf,_start@app")


def test_a_damaged_dwp_file_is_passed_over(tmp_path):
    program = build(tmp_path, "-gdwarf-4", "-gsplit-dwarf")
    tool(tmp_path, "dwp", "-o", "app.dwp", *sorted(tmp_path.glob("*.dwo")))
    (tmp_path / "junk").write_bytes(b"\2\0\0\0" + b"\xff" * 200)
    tool(tmp_path, "objcopy", "--update-section", ".debug_cu_index=junk", "app.dwp")
    assert marks(listing(program, "step@app"), "step") == [["inlined"]]


def test_a_pattern_lists_what_is_inlined_everywhere(tmp_path):
    program = build(tmp_path, "-g")
    for report in record(program, "*").report(), listing(program, "*"):
        inlined = [skip["name"] for skip in report["skipped"] if "inlined" in skip["reason"]]
        assert inlined == ["gone"]
        assert "inlining_unknown" not in report
    assert "gone" not in json.dumps(listing(program, "*,!gone")["skipped"])


def test_copies_in_another_module_are_marked(tmp_path):
    tool(tmp_path, "g++", "-O2", "-g", "-shared", "-fPIC", SOURCES / "kinds_other.cc", "-o", "o.so")
    program = build(tmp_path, "-g", tmp_path / "o.so", sources=["kinds.cc"], compiler="g++")
    row = support.function(record(program, "in_header").report(), "in_header")
    assert "into 'main' in app" in caveats(row)["inlined"]


@pytest.mark.slow
def test_a_large_index_is_kept_for_the_next_command(tmp_path):
    source = tmp_path / "many.c"
    unused = "".join(f"static void unused_{i}(void) {{}}\n" for i in range(20000))
    table = "".join(f"unused_{i}," for i in range(20000))
    source.write_text(unused + "void *all[] = {" + table + "};")
    tool(tmp_path, "gcc", "-g1", "-c", source)
    program = build(tmp_path, "-g", "many.o")
    env = {"XDG_CACHE_HOME": tmp_path}
    first = listing(program, "step@app,gone", env=env)
    (cached,) = (tmp_path / "hwprof").iterdir()
    assert listing(program, "step@app,gone", env=env) == first
    whole = cached.read_bytes()
    cached.write_bytes(whole.replace(b"\0outer\0", b"\0OUTER\0"))
    assert "'OUTER'" in listing(program, "gone", env=env)["skipped"][0]["reason"]
    cached.write_bytes(whole[: len(whole) // 2])
    assert listing(program, "step@app,gone", env=env) == first


GOLD = "-fno-ipa-icf -ffunction-sections -fuse-ld=gold -Wl,--icf=all"
LLD = "-ffunction-sections -fuse-ld=lld -Wl,--icf=safe"


@pytest.mark.parametrize(
    "compiler, flags",
    [("gcc", "-g"), ("gcc", ""), ("gcc", "-g " + GOLD), ("clang", "-g " + LLD), ("clang", LLD)],
)
def test_functions_that_share_code_are_named_together(compiler, flags, tmp_path):
    program = build(tmp_path, *flags.split(), sources=["twins.c"], compiler=compiler)
    report = record(program, "rare,often,long_a,long_b").report()
    assert "'often'" in caveats(support.function(report, "rare"))["shared"]
    assert "'long_b'" in caveats(support.function(report, "long_a"))["shared"]
    assert "'rare'" in next(skip for skip in report["skipped"] if skip["name"] == "often")["reason"]
    assert "shares its code with 'rare'" in json.dumps(listing(program, "often")).replace(
        "seems to share", "shares"
    )


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_aliases_are_no_caveat(debug, tmp_path):
    program = build(tmp_path, debug, sources=["twins.c"])
    for name in "real", "strong_alias", "weak_alias", "getpid@libc", "malloc@libc":
        assert [caveats(row).get("shared") for row in listing(program, name)["functions"]] == [None]


def test_a_wrapper_is_not_taken_for_a_merged_function(tmp_path):
    program = build(tmp_path, "-g", sources=["twins.c"])
    assert not any(map(caveats, listing(program, "wrapper,wrapped")["functions"]))


def test_the_table_of_list_shows_the_marks(tmp_path):
    table = support.hwprof("list", build(tmp_path, "-g", sources=["twins.c"]), "rare").stdout
    assert "rare [shared]" in table and "its code with 'often'" in table


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_pattern_lists_a_function_that_ran_only_as_inlined_copies(compiler, tmp_path):
    source = tmp_path / "kept.c"
    source.write_text(
        "volatile int sink;\n"
        "void job_inlined(void) { sink++; }\n"
        "void job_excluded(void) { sink--; }\n"
        "void job_idle(void) { sink = 2; }\n"
        "void job_both(void) { sink = 3; }\n"
        "void (*volatile pointer)(void) = job_both;\n"
        "int main(void) { job_inlined(); job_excluded(); job_both(); pointer(); }\n"
    )
    program = support.build(source, compiler=compiler)
    report = record(program, "job_*,!job_excluded").report()
    assert marks(report, "job_both") == [["inlined"]]
    (skip,) = report["skipped"]
    assert skip["name"] == "job_inlined" and "inlined into 'main'" in skip["reason"]


def test_a_pattern_lists_a_function_whose_inlined_copies_left_no_code(tmp_path):
    source = tmp_path / "folded.c"
    source.write_text("int job_zero(void) { return 0; }\nint main(void) { return job_zero(); }\n")
    report = record(support.build(source, compiler="gcc"), "job_*,main").report()
    assert [skip["name"] for skip in report["skipped"]] == ["job_zero"]


def test_a_jump_slots_addend_is_not_added_to_its_target(tmp_path):
    """`ld -z mark-plt` puts one there, as in Debian 13's libc. Here it leads to the next function,
    which reads its return address."""
    (tmp_path / "lib.c").write_text(
        "int plain(int x) { return x * 7 + 1; }\n"
        "void *nosy(void) { return __builtin_return_address(0); }\n"
        "int forward(int x) { return plain(x + 1); }\n"
    )
    tool(tmp_path, "gcc", "-O2", "-fPIC", "-shared", "-fno-toplevel-reorder", "lib.c", "-o", "l.so")
    library = tmp_path / "l.so"
    symbols = support.run(["nm", library], check=True).stdout.split()
    plain, nosy = (int(symbols[symbols.index(name) - 2], 16) for name in ("plain", "nosy"))
    relocations = support.run(["readelf", "-rW", library], check=True).stdout.splitlines()
    [fields] = [line.split() for line in relocations if "JUMP_SLOT" in line and "plain" in line]
    entry = struct.pack("2Q", int(fields[0], 16), int(fields[1], 16))
    marked = entry + struct.pack("q", nosy - plain)
    assert entry + bytes(8) in library.read_bytes()
    library.write_bytes(library.read_bytes().replace(entry + bytes(8), marked))
    [forward] = listing(library, "forward")["functions"]
    assert forward["patchable"] and not forward["entry_only"]


def test_a_namesake_in_libc_does_not_hide_a_function_that_is_inlined_everywhere(tmp_path):
    source = tmp_path / "namesake.c"
    source.write_text(
        "volatile int sum;"
        "static inline __attribute__((always_inline)) void swab(void) { sum++; }"
        "int main(void) { swab(); }"
    )
    program = support.build(source, "-O2", "-g")
    done = support.hwprof("record", "-f", "swab", "-o", tmp_path / "a.hwp", "--", program)
    said = done.stdout + done.stderr
    assert "Skipped swab: it is inlined everywhere, into 'main'" in said
    assert "Never called" not in said
