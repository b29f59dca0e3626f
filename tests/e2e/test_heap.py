"""allocs, alloc-bytes and frees, against known counts and against valgrind's DHAT."""

import json
import sysconfig
from pathlib import Path

import pytest
import support

EVENTS = ("allocs", "alloc-bytes", "frees")
ALLOCATORS = {"glibc": None, "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}
OTHERS = [pytest.param(name, marks=pytest.mark.slow) for name in ("jemalloc", "tcmalloc")]


def library_of(allocator):
    path = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), ALLOCATORS[allocator])
    if not path.exists():
        pytest.skip(f"{path.name} is not installed")
    return path


def settings(allocator="glibc"):
    """The allocator is preloaded before the library."""
    env = {"HWPROF_EVENTS": ",".join(EVENTS)}
    if ALLOCATORS[allocator]:
        env["LD_PRELOAD"] = f"{library_of(allocator)} {support.LIBRARY}"
    return env


def linked_to(allocator):
    flags = [library_of(allocator)] if ALLOCATORS[allocator] else []
    return support.build("heap/known.cc", "-std=c++17", *flags)


def check_known_counts(run):
    """Every call has the counts that the program prints for its function."""
    assert run.returncode == 0 and run.stdout, run.stderr
    report = run.report()
    expected, counted = {}, {}
    for name, *counts in map(str.split, run.stdout.splitlines()):
        row = support.function(report, name)
        assert row["calls"] >= 100
        for event, count in zip(EVENTS, map(int, counts)):
            figure = row["counters"][event]
            expected[name, event] = (count * row["calls"], count, count)
            counted[name, event] = (figure["total"], figure["min"], figure["max"])
    assert counted == expected
    return report


@pytest.mark.parametrize("allocator", ["glibc", *OTHERS])
def test_c_and_cxx_allocations_count_once_each(tmp_path, allocator):
    program = linked_to(allocator)
    report = check_known_counts(support.profile([program], "use_*", tmp_path, env=settings()))
    callees = support.function(report, "use_callees")
    assert callees["counters"]["alloc-bytes"]["self"] == 3 * callees["calls"]
    assert [thread["counters"]["allocs"]["total"] for thread in callees["threads"]] == [300] * 3


@pytest.mark.parametrize("allocator", OTHERS)
def test_a_preloaded_allocator_is_counted(tmp_path, allocator):
    program = linked_to("glibc")
    check_known_counts(support.profile([program], "use_*", tmp_path, env=settings(allocator)))


@pytest.mark.parametrize("allocator", ["glibc", *OTHERS])
def test_selecting_the_allocator_itself_changes_no_count(tmp_path, allocator):
    run = support.profile([linked_to(allocator)], "use_*,malloc,free", tmp_path, env=settings())
    malloc = support.function(check_known_counts(run), "malloc")
    assert malloc["calls"] > 1000
    assert Path(malloc["module"]).name.startswith(ALLOCATORS[allocator] or "libc.so")


@pytest.mark.slow
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_rusts_default_allocator_is_counted(tmp_path, allocator):
    program = support.build("heap/boxes.rs")
    run = support.profile([program], "use_box,use_vec", tmp_path, env=settings(allocator))
    check_known_counts(run)


SQL = """
create table t(a primary key, b);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000)
    insert into t select i, printf('%.*c', i % 300, 'x') || i from n;
create index by_b on t(b);
select count(*), max(length(upper(b))) from t group by a % 7;
"""


@pytest.mark.slow
def test_sqlite_agrees_with_dhat_on_every_allocator(tmp_path):
    command = [support.need("sqlite3"), ":memory:", SQL]
    dhat = [support.need("valgrind"), "--tool=dhat", "--num-callers=100", "--dhat-out-file=dhat"]
    bare = support.run([*dhat, *command], cwd=tmp_path, check=True)
    found = json.loads((tmp_path / "dhat").read_text())
    frames = {i for i, frame in enumerate(found["ftbl"]) if ": sqlite3_step " in frame}
    sites = [site for site in found["pps"] if frames & set(site["fs"])]
    expected = [sum(site[key] for site in sites) for key in ("tbk", "tb")]
    assert min(expected) > 10000

    for allocator in ALLOCATORS:
        (directory := tmp_path / allocator).mkdir()
        run = support.profile(command, "sqlite3_step", directory, env=settings(allocator))
        assert run.stdout == bare.stdout
        counters = support.function(run.report(), "sqlite3_step")["counters"]
        counted = [counters[event]["total"] for event in ("allocs", "alloc-bytes")]
        assert counted == pytest.approx(expected, rel=0.01), allocator
