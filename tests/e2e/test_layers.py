"""Folders depend one way, by the sources' #include lines and by the objects' undefined symbols."""

import json
import re
from collections import defaultdict
from pathlib import Path

import pytest
import support

# Lowest row first. A folder may use the rows above its own, but no other folder of its own row.
# Folders that are joined by + count as one. An arch/ folder belongs to the folder that holds it.
# preload/ and analyzer/ may use all of include/ and common/, and nothing of each other.
LAYERS = {
    "include": [". + hwprof"],
    "common": ["util", "elf, patch, config, control", "select, go, unwind", "arguments", "plan"],
    "preload": [
        "arch",
        "os",
        "recording",
        "counters, code",
        "unwind",
        "probe",
        "collect",
        "session",
        "go",
        "host/glibc + host/glibc/events + host/glibc/hooks + host/glibc/modules"
        " + host/glibc/monitor + host/glibc/signals + host/injected",
        "monitor + monitor/fold + monitor/unwind, injector",
    ],
    "analyzer": [
        "util",
        "recording",
        "source",
        "symbolize",
        "profile",
        "unwind",
        "sample",
        "target",
        "stats",
        "stats/diff, stats/explain",
        "stats/why",
        "output",
        "output/diff, output/explain, output/export, output/report, output/top",
        "output/serve, output/why",
        "cmd + cmd/diff + cmd/doctor + cmd/list + cmd/record + cmd/why",
    ],
}

# The core has no libc, so this is all that it may use of common/: types, macros and pure functions.
FREESTANDING = {
    "common/config/events.h",
    "common/config/settings.h",
    "common/control/agent.h",
    "common/control/arch/aarch64/ticks.h",
    "common/control/arch/x86_64/ticks.h",
    "common/control/cbpf.c",
    "common/control/cbpf.h",
    "common/control/gap.c",
    "common/control/length.h",
    "common/control/protocol.h",
    "common/control/sequence.h",
    "common/control/ticks.h",
    "common/control/unwind_rule.h",
    "common/control/window.h",
    "common/patch/argument.h",
    "common/patch/async_role.h",
    "common/patch/go_points.h",
    "common/patch/patch.h",
    "common/util/util.h",
    "common/util/wait_rules.h",
}

# The one exception. The monitor folds recordings with the one checked reader, in a child process.
FOLDER = "preload/monitor/fold/replace.c"
FOLDING = {"analyzer/recording/fold.h", "analyzer/recording/fold.c"}

SUFFIXES = {".c", ".cc", ".h", ".S", ".inc"}
PLACES = {
    str(Path(tree, folder.strip())): (tree, row, group)
    for tree, rows in LAYERS.items()
    for row, groups in enumerate(rows)
    for group in groups.split(",")
    for folder in group.split("+")
}


def sources():
    paths = (path for tree in LAYERS for path in (support.ROOT / tree).rglob("*"))
    return sorted(str(path.relative_to(support.ROOT)) for path in paths if path.suffix in SUFFIXES)


def folder_of(path):
    folder = re.sub(r"/(x86_64|aarch64)$", "", str(Path(path).parent))
    return folder if folder in PLACES else folder.removesuffix("/arch")


def why_refused(user, used):
    """Why the file `user` may not depend on the file `used`, or None when it may."""
    tree, row, group = PLACES[folder_of(user)]
    used_tree, used_row, used_group = PLACES[folder_of(used)]
    if user == FOLDER and used in FOLDING:
        return None
    if tree != used_tree:
        if used_tree not in ("include", "common") or tree == "include":
            return f"{tree}/ may not use {used_tree}/"
        in_core = tree == "preload" and row < PLACES["preload/host/glibc"][1]
        if in_core and used_tree == "common" and used not in FREESTANDING:
            return "the core may use only the freestanding parts of common/"
        return None
    if used_row > row:
        return "upward"
    if used_row == row:
        return None if group == used_group else "sideways"
    if user.startswith("preload/monitor/"):
        return "the monitor runs apart from the host, and shares only common/ with it"
    return None


def includes_of(path):
    """The project's files that `path` includes, wherever the compiler would find them."""
    text = (support.ROOT / path).read_text()
    for name in re.findall(r'^\s*(?:#\s*|\.)include\s*["<]([^">]+)', text, re.MULTILINE):
        for base in Path(path).parent, ".", "include":
            found = (support.ROOT / base / name).resolve()
            if found.is_file() and found.is_relative_to(support.ROOT):
                yield str(found.relative_to(support.ROOT))
                break


def nm(*arguments):
    """(file, symbol, type) for each global symbol."""
    command = [support.need("nm"), "--portability", "--print-file-name", "--extern-only"]
    lines = support.run([*command, *arguments], check=True).stdout.splitlines()
    matches = (re.match(r"(.*): ([^ @]+)\S* (\w)", line) for line in lines)
    return [match.groups() for match in matches]


def objects():
    """The source of each object that the build made from the layered folders."""
    found = {}
    for entry in json.loads((support.BUILD / "compile_commands.json").read_text()):
        source = Path(entry["directory"], entry["file"]).resolve()
        if entry["output"].split("/")[0] in LAYERS and not source.is_relative_to(support.BUILD):
            found[str(support.BUILD / entry["output"])] = str(source.relative_to(support.ROOT))
    return found


def libc_symbols():
    """The core has its own memcpy and the like, which is not what other code's calls mean."""
    found = support.run([support.need("gcc"), "-print-file-name=libc.so.6"], check=True)
    symbols = nm("--dynamic", "--defined-only", found.stdout.strip())
    return {symbol for _, symbol, _ in symbols} | {"__popcountdi2"}  # that one is libgcc's


def test_the_table_names_exactly_the_folders_that_exist():
    assert {folder_of(path) for path in sources()} == set(PLACES)
    assert FREESTANDING <= set(sources())


def test_includes_follow_the_layers():
    edges = [(user, used) for user in sources() for used in includes_of(user)]
    assert any(user.endswith(".S") for user, _ in edges)
    refusals = ((user, used, why_refused(user, used)) for user, used in edges)
    assert [f"{user} includes {used}: {why}" for user, used, why in refusals if why] == []


@pytest.mark.whole_build
def test_undefined_symbols_follow_the_layers():
    source_of, of_libc = objects(), libc_symbols()
    definers, uses = defaultdict(list), []
    for file, symbol, kind in nm(*source_of):
        if kind in "Uvw":
            uses.append((file, symbol))
        elif symbol not in of_libc:
            definers[symbol].append(file)
    broken, checked = set(), set()
    for file, symbol in uses:
        # Programs may define the same name. Its own target's definition is the one that links.
        own = [other for other in definers[symbol] if Path(other).parent == Path(file).parent]
        candidates = [source_of[other] for other in own or definers[symbol]]
        reasons = [why_refused(source_of[file], used) for used in candidates]
        if reasons:
            checked.add(source_of[file].split("/")[0])
        if reasons and all(reasons):
            broken.add(f"{source_of[file]} uses {symbol} of {candidates[0]}: {reasons[0]}")
    assert checked == {"common", "preload", "analyzer"}
    assert sorted(broken) == []


@pytest.mark.parametrize(
    "user, used, words",
    [
        ("analyzer/recording/a.c", "analyzer/profile/b.h", "upward"),
        ("preload/probe/arch/x86_64/a.S", "preload/session/b.h", "upward"),
        ("common/elf/a.c", "common/patch/arch/aarch64/b.h", "sideways"),
        ("analyzer/cmd/a.c", "preload/os/b.h", "may not use"),
        ("common/plan/a.c", "analyzer/util/b.h", "may not use"),
        ("preload/session/a.c", "common/plan/b.h", "freestanding"),
        ("preload/monitor/a.c", "preload/os/b.h", "runs apart"),
    ],
)
def test_each_kind_of_wrong_dependency_is_refused(user, used, words):
    assert words in why_refused(user, used)


@pytest.mark.whole_build
def test_the_core_links_alone_with_no_undefined_symbol():
    core = support.BUILD / "preload" / "libcore-alone.so"
    assert nm("--undefined-only", core) == []
    assert "NEEDED" not in support.run([support.need("readelf"), "-d", core], check=True).stdout
    local_symbols = support.run([support.need("nm"), core], check=True).stdout
    assert " session_" in local_symbols, "the link left the core out"
