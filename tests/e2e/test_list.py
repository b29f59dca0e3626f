"""`hwprof list`: what selectors match, where symbols come from, and what is said of a miss."""

import json
import lzma
import os
import random
import re
import shutil

import pytest
import support

PUTS = [
    "store::Store::put(double)",
    "store::Store::put(int, char)",
    "store::Store::put(std::__cxx11::basic_string<char, std::char_traits<char>, "
    "std::allocator<char> > const&, unsigned long)",
]
GETS = ["store::Store::get_one()", "store::Store::get_one() const"]
TWICE = ["store::twice<double>(double)", "store::twice<int>(int)"]


def listing(binary, *selectors, **options):
    done = support.hwprof("list", "--format", "json", binary, *selectors, check=True, **options)
    return json.loads(done.stdout)


def column(key, binary, selectors, **options):
    return sorted(row[key] for row in listing(binary, selectors, **options)["functions"])


def miss(binary, selectors, **options):
    found = listing(binary, selectors, **options)
    assert not found["functions"]
    (skipped,) = found["skipped"]
    return skipped["reason"]


def verdict(binary, selector):
    (row,) = listing(binary, selector)["functions"]
    word = "entry" if row["entry_only"] else "yes" if row["patchable"] else "no"
    return word, row["reason"]


@pytest.fixture
def names():
    return support.build("selectors/names.cc")


@pytest.fixture
def pieces():
    return support.build("selectors/pieces.c", "-Wl,--build-id")


def objcopy(*arguments):
    support.run([support.need("objcopy"), *arguments], check=True)


def strip_into(program, directory, *flags):
    """Returns a stripped copy, and leaves its symbols in `directory`/symbols."""
    objcopy("--only-keep-debug", program, directory / "symbols")
    objcopy("--strip-all", *flags, program, directory / "app")
    return directory / "app"


@pytest.mark.parametrize(
    "selectors, expected",
    [
        ("Store::put", PUTS),
        ("store::Store::put", PUTS),
        ("_ZN5store5Store3putEd", PUTS[:1]),
        ("Store::put(int, char)", PUTS[1:2]),
        ("void store::Store::put(int,char)", PUTS[1:2]),
        ("Store::put(const std::string &, size_t)", PUTS[2:]),
        ("get_one", GETS),
        ("get_one() const", GETS[1:]),
        ("flush@names", ["flush", "store::Store::flush()"]),
        ("::flush", ["flush"]),
        (" ::flush() ,, ::flush, ", ["flush"]),
        ('"Store::operator*"', ["store::Store::operator*(int)"]),
        ("Store::operator()", ["store::Store::operator()(int, int)"]),
        ("twice", TWICE),
        ("twice<*>", TWICE),
        ("twice<int>", TWICE[1:]),
        ("hidden", ["store::(anonymous namespace)::hidden()"]),
        ("Store::get*,!*_cached", GETS),
        ("!*_cached,Store::get_???*", GETS),
        ("/^store::.*::(put|get_o.e)$/", GETS + PUTS),
        ("Store::put,!put(double)", PUTS[1:]),
        ("Store::commit", ["store::Store::commit(int)"]),
    ],
)
def test_cxx_selector_forms(names, selectors, expected):
    assert column("name", names, selectors) == expected


@pytest.mark.parametrize(
    "selectors, expected",
    [
        ("split", ["split"]),
        ("split*", ["split"]),
        ("split.part.0", ["split.part.0"]),
        ("orphan", ["orphan.part.0"]),
        ("cloned", ["cloned.constprop.1", "cloned.isra.0"]),
        ("cloned.isra.0", ["cloned.isra.0"]),
        ("take", ["take"]),
        ("take,acquire", ["take"]),
        ("*acquire,tak?", ["acquire"]),
        ("*acquire,!_*", ["acquire"]),
        ("*acquire,split,!take", ["split"]),
        ("*acquire,split,!acq*", ["split"]),
    ],
)
def test_clones_pieces_and_aliases(pieces, selectors, expected):
    assert column("symbol", pieces, selectors) == expected


@pytest.mark.parametrize("flags", [(), ("-Csymbol-mangling-version=v0",)])
def test_rust_paths(flags):
    program = support.build("selectors/engine.rs", *flags)
    for selector, count in [
        ("engine::parse", 2),
        ("::engine::engine::parse", 2),
        ("Table::lookup", 1),
        ("Table::push", 1),
        ("engine::Table::*", 2),
    ]:
        found = column("name", program, selector)
        assert len(found) == count, selector
        assert not any(re.search("h[0-9a-f]{16}", name) for name in found)
    assert "did you mean 'engine::engine::parse'" in miss(program, "engine::prase")


@pytest.mark.parametrize(
    "selector, word, reason",
    [
        ("innocent", "entry", "returns twice"),
        ("vfork", "entry", "returns twice"),
        ("dlsym", "entry", "caller"),
        ("find_next", "entry", "caller"),
        ("_start@pieces", "entry", "no caller"),
        ("split.cold", "no", "cold part"),
        ("inner_label", "no", "label"),
        ("lj_BC_ADDVV", "no", "LuaJIT"),
    ],
)
def test_verdicts_have_reasons(pieces, selector, word, reason):
    found = verdict(pieces, selector)
    assert found[0] == word and reason in found[1]


def test_names_of_other_languages_count_only_beside_their_runtime(pieces):
    with_runtimes = support.build("selectors/pieces.c", "-DRUNTIMES")
    for symbol, language in [("camlStore__put_123", "OCaml"), ("Store_put_info", "Haskell")]:
        assert verdict(pieces, symbol) == ("yes", None)
        assert language in verdict(with_runtimes, symbol)[1]


@pytest.mark.slow
def test_v8s_builtins_are_refused_and_the_code_around_them_is_not():
    rows = listing(support.need("node"), "Builtins_ArrayFilter,v8::Isolate::Enter")["functions"]
    assert {row["name"] for row in rows if row["patchable"]} == {"v8::Isolate::Enter()"}
    assert all("V8" in row["reason"] for row in rows if not row["patchable"])


def test_patterns_leave_out_the_runtimes(pieces):
    assert set(column("module", pieces, "*")) == {str(pieces)}
    assert "write 'qsor*@libc.so.6'" in miss(pieces, "qsor*")
    assert "qsort" in column("name", pieces, "qsor*@libc.so.6")
    assert column("name", pieces, "qsort") == column("name", pieces, "qsort@libc") == ["qsort"]


def test_a_module_goes_by_its_link_too(pieces, tmp_path):
    (tmp_path / "server").symlink_to(pieces)
    for module in ("server", "pieces"):
        assert column("name", tmp_path / "server", f"split@{module}") == ["split"]


def test_every_version_of_a_symbol_matches(pieces):
    rows = listing(pieces, "pthread_cond_init")["functions"]
    symbols = support.run(["nm", "-D", rows[0]["module"]], check=True).stdout
    addresses = re.findall(r"^(\w+) T pthread_cond_init@", symbols, re.M)
    assert {row["address"] for row in rows} == {int(address, 16) for address in addresses}


def test_an_ifunc_is_the_code_that_it_picks(pieces):
    (row,) = listing(pieces, "strlen@libc.so.6")["functions"]
    symbols = support.run(["nm", "-D", row["module"]], check=True).stdout
    assert row["patchable"] and f"{row['address']:016x} i strlen" not in symbols


def test_an_ifunc_that_cannot_be_asked_is_all_that_it_could_pick():
    library = support.build("selectors/dispatch.c", "-shared", "-fPIC")
    assert column("name", library, "sum") == ["sum", "sum"]
    assert column("address", library, "sum") == column("address", library, "sum_plain,sum_wide")


@pytest.mark.parametrize(
    "selectors, expected",
    [
        ("get_cahced", "did you mean 'store::Store::get_cached'?"),
        ("Stor::flush", "did you mean 'store::Store::flush'?"),
        ("store::Store::PUT", "did you mean 'store::Store::put'?"),
        ("Cache::get_cached", "did you mean 'store::Store::get_cached'?"),
        ("::get_cached", "did you mean 'store::Store::get_cached'?"),
        ("get_cach", "did you mean 'store::Store::get_cached'?"),
        ("Store::commit(long)", "did you mean 'store::Store::commit(int)'"),
        ("::sink", "'sink' in names is data"),
        ("get_one,!Store::*", "'!Store::*' takes away"),
        ("malloc@libcc.so.6", "did you mean '@libc.so.6'?"),
        ("memcpy@GLIBC_2.14", "every version"),
        ("get_one@libc.so.6", "it matches in names, and not in 'libc.so.6'"),
        ("nothing_like_it", "no function has this name"),
        ("checksum_block", "inlined everywhere, into 'main' and 'store::scrub(int)'"),
        ("store::checksum_*", "inlined everywhere"),
    ],
)
def test_a_miss_has_its_reason(names, selectors, expected):
    assert expected in miss(names, selectors)


def test_a_cold_part_alone_is_no_match(pieces):
    assert "cold part" in miss(pieces, "only_cold")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_inlined_copies_are_found_in_a_debug_file(compiler, tmp_path):
    program = support.build("selectors/pieces.c", "-gz", compiler=compiler)
    app = strip_into(program, tmp_path, f"--add-gnu-debuglink={tmp_path}/symbols")
    assert "into 'hash_key' and 'main'" in miss(app, "mix")


def test_a_stripped_file_is_named_as_the_cause(pieces, tmp_path):
    assert "app is stripped and has no debug file" in miss(strip_into(pieces, tmp_path), "split")


def test_libraries_are_found_as_the_loader_finds_them(tmp_path):
    library = tmp_path / "libdispatch.so"
    objcopy("--strip-all", support.build("selectors/dispatch.c", "-shared", "-fPIC"), library)
    flags = [f"-L{tmp_path}", "-Wl,--no-as-needed,-rpath,$ORIGIN", "-ldispatch"]
    app = shutil.copy(support.build("selectors/pieces.c", *flags), tmp_path)
    assert column("module", app, "sum_wide") == [str(library)]
    assert "stripped and has no debug file, such as libdispatch.so" in miss(app, "sum_plain")
    library.unlink()
    assert "libdispatch.so is not found" in support.hwprof("list", app, "split", check=True).stderr


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("folder", [".", ".debug"])
def test_debuglink_is_followed_and_checked(build_id, folder, names, tmp_path):
    program = support.build("selectors/pieces.c", f"-Wl,--build-id={build_id}")
    app = strip_into(program, tmp_path, f"--add-gnu-debuglink={tmp_path}/symbols")
    (tmp_path / folder).mkdir(exist_ok=True)
    debug_file = (tmp_path / "symbols").rename(tmp_path / folder / "symbols")
    assert column("name", app, "file_local") == ["file_local"]
    objcopy("--only-keep-debug", names, debug_file)
    assert "belongs to another build" in miss(app, "file_local")


def test_debug_file_is_found_by_build_id(pieces, tmp_path):
    app = strip_into(pieces, tmp_path)
    notes = support.run(["readelf", "-n", app], check=True, env={"LC_ALL": "C"}).stdout
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    place = tmp_path / "store" / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    place.parent.mkdir(parents=True)
    (tmp_path / "symbols").rename(place)
    env = {"HWPROF_DEBUG_PATH": f"/nowhere:{tmp_path}/store"}
    assert column("name", app, "file_local", env=env) == ["file_local"]


def test_symbols_embedded_as_fedora_does(pieces, tmp_path):
    app = strip_into(pieces, tmp_path)
    (tmp_path / "packed").write_bytes(lzma.compress((tmp_path / "symbols").read_bytes()))
    objcopy(f"--add-section=.gnu_debugdata={tmp_path}/packed", app)
    assert column("name", app, "file_local") == ["file_local"]


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_a_file_needs_no_section_headers(hash_style, tmp_path):
    program = support.build("selectors/pieces.c", "-rdynamic", f"-Wl,--hash-style={hash_style}")
    image = bytearray(strip_into(program, tmp_path).read_bytes())
    image[0x28:0x30], image[0x3C:0x40] = bytes(8), bytes(4)
    (tmp_path / "bare").write_bytes(image)
    assert "split" in column("name", tmp_path / "bare", "*")
    assert column("size", tmp_path / "bare", "*") == column("size", tmp_path / "app", "*")


@pytest.mark.parametrize("flags, compiler", [(["-static"], None), ([], "musl-gcc")])
def test_a_static_or_musl_program_can_be_patched(flags, compiler):
    program = support.build("record/steps.c", *flags, compiler=compiler)
    done = support.hwprof("list", "--format", "json", program, "step,::strtol", check=True)
    assert [row["patchable"] for row in json.loads(done.stdout)["functions"]] == [True, True]
    assert done.stderr == ""


def test_a_selector_file_reads_the_same_however_it_was_saved(names, tmp_path):
    text = "# hot paths\n\n  Store::put(int, char)  # one overload\nget_*\n!*_cached\t\n"
    for index, saved in enumerate(
        [
            text.encode(),
            text.replace("\n", "\r\n").encode("utf-8-sig"),
            text.replace("\n", "\r").encode(),
            text.replace("\n", "\r\n").encode("utf-16"),
            text.replace(" ", "\u00a0").strip().encode(),
        ]
    ):
        (tmp_path / str(index)).write_bytes(saved)
        assert column("name", names, f"@{tmp_path}/{index}") == GETS + PUTS[1:2], saved


def test_the_table_shows_names_as_text(pieces):
    table = support.hwprof("list", pieces, check=True).stdout
    assert re.search(r"^yes +\w+ +\d+  cloned \[clone \.isra\.0\]$", table, re.M)
    assert "bell\\x07\\x1b[2J\ufffd" in table and "libc.so" not in table
    assert re.search(r"^\d+ functions: \d+ can be measured, \d+ counted at entry only", table, re.M)


@pytest.mark.parametrize(
    "selectors, message",
    [
        ("/(/", "bad selector"),
        ("put(int", "no partner"),
        ("@/nowhere", "/nowhere"),
        ("!main", "put * before it"),
        (" , ", "empty"),
        ("x" * 5000, "limit of 4096"),
    ],
)
def test_bad_selectors_are_refused(pieces, selectors, message):
    done = support.hwprof("list", pieces, selectors)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_what_is_no_program_gets_one_line(pieces, tmp_path):
    image = pieces.read_bytes()
    (tmp_path / "empty").touch()
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "script").write_text("#!/bin/sh\n")
    (tmp_path / "cut").write_bytes(image[:5000])
    (tmp_path / "foreign").write_bytes(image[:18] + b"\x15" + image[19:])
    shutil.copy(support.build("selectors/dispatch.c", "-c"), tmp_path / "object")
    objcopy("--only-keep-debug", pieces, tmp_path / "debug")
    causes = {"missing": "No such file", "empty": "is empty", "folder": "a directory"}
    causes |= {"pipe": "regular", "script": "a script", "cut": "truncated"}
    causes |= {"foreign": "another CPU", "object": "an object file", "debug": "a debug file"}
    for name, cause in causes.items():
        done = support.hwprof("list", tmp_path / name)
        assert done.returncode == 2 and done.stderr.count("\n") == 1 and cause in done.stderr


def test_damaged_files_never_crash(names, tmp_path):
    chance = random.Random(1)
    image = names.read_bytes()
    statuses = set()
    for _ in range(40):
        damaged = bytearray(image)
        for _ in range(30):
            reach = chance.choice([1000, len(image)])
            damaged[chance.randrange(-reach, reach)] = chance.choice([0, 1, 0x80, 0xFF])
        (tmp_path / "damaged").write_bytes(damaged)
        statuses.add(support.hwprof("list", tmp_path / "damaged").returncode)
    assert statuses == {0, 2}


def test_every_listed_name_selects_its_function(names, tmp_path):
    rows = listing(names, "*@libstdc++")["functions"]
    assert len(rows) > 3000
    (tmp_path / "pasted").write_text("".join(f'"{row["name"]}"@libstdc++\n' for row in rows))
    again = listing(names, f"@{tmp_path}/pasted")
    assert not again["skipped"]
    assert {row["address"] for row in rows} <= {row["address"] for row in again["functions"]}
