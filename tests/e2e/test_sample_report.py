"""The report of samples, on recordings whose figures are known."""

import csv
import io
import random
import re
import shutil
import struct
import zlib

import pytest
import support
from synthetic import Recording
from synthetic_samples import MS, Samples

LIBC = "@/lib/libc.so.6"


def text(*arguments):
    return support.hwprof("report", *arguments, check=True).stdout


def sampled(*arguments):
    return support.report(*arguments)["samples"]


def by_name(rows):
    return {row["name"]: row for row in rows}


def part(report, heading):
    """The rows below a heading."""
    return next(part for part in report.split("\n\n") if part.startswith(heading)).splitlines()[2:]


def server():
    samples = Samples(lost=3)
    main = samples.thread()
    main.on_cpu("main;loop;handle:10;parse:12;+next_token:40", 300)
    main.on_cpu("main;loop;handle:10;parse:14", 100)
    main.on_cpu(f"main;loop;handle:11;commit;memcpy{LIBC}", 100)
    main.waiting(f"main;loop;handle:11;commit;fsync{LIBC}", "fsync", 50)
    main.waiting(f"main;loop;handle:11;commit;pthread_cond_wait{LIBC}", "futex", 30)
    main.waiting(f"main;loop;epoll_wait{LIBC}", "epoll_wait", 400)
    main.runnable("main;loop", 20)
    for _ in range(50):
        samples.thread("pool").waiting(f"start;worker;pthread_cond_wait{LIBC}", "futex", 1000)
    return samples


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return server().save(tmp_path_factory.mktemp("samples") / "server.hwp")


def test_self_and_total_are_the_sums_of_the_stacks(recording):
    samples = sampled(recording)
    functions = by_name(samples["functions"])
    assert (samples["hz"], samples["lost"], samples["cpu_ns"]) == (1000, 3, 500 * MS)
    assert samples["functions"][0]["name"] == "next_token"
    assert (functions["next_token"]["inlined"], functions["next_token"]["measurable"]) == (1, 0)
    assert (functions["parse"]["inlined"], functions["parse"]["measurable"]) == (0, 1)
    cpu, off_cpu = functions["parse"]["cpu_ns"], functions["commit"]["off_cpu_ns"]
    assert (cpu["self"], cpu["total"]) == (100 * MS, 400 * MS)
    assert cpu["self_margin"] == pytest.approx(19.6 * MS)
    assert (off_cpu["self"], off_cpu["total"]) == (0, 80 * MS)
    assert off_cpu["self_margin"] == 3 * MS, "no sample is not an exact 0"


def test_time_that_rests_on_no_sample_is_as_unsure_as_it_is_large(tmp_path):
    samples = Samples()
    samples.thread().on_cpu("main;work", 100).runnable("main;work", 0, ms=40)
    work = by_name(sampled(samples.save(tmp_path / "a.hwp"))["functions"])["work"]
    assert (work["off_cpu_ns"]["self"], work["off_cpu_ns"]["self_margin"]) == (40 * MS, 40 * MS)


def test_recursion_counts_once(tmp_path):
    samples = Samples()
    samples.thread().on_cpu("main;walk;walk;+walk;walk", 10)
    walk = by_name(sampled(samples.save(tmp_path / "a.hwp"))["functions"])["walk"]
    assert (walk["cpu_ns"]["self"], walk["cpu_ns"]["total"]) == (10 * MS, 10 * MS)
    assert walk["partly_inlined"] and not walk["inlined"]


def test_the_tree_has_one_line_for_all_levels_of_a_recursion(tmp_path):
    samples = Samples()
    thread = samples.thread()
    thread.on_cpu("main;walk", 10).on_cpu("main;walk;visit", 30)
    thread.on_cpu("main" + 300 * ";walk", 20).on_cpu("main" + 200 * ";walk" + ";visit", 40)
    tree = text("--format", "tree", samples.save(tmp_path / "a.hwp"))
    assert (tree.count("walk"), tree.count("visit")) == (1, 1)
    assert re.search(r"^ *~100 ms .* ~30.0 ms .* walk \[recursive\]$", tree, re.M)
    assert re.search(r"^ *~70.0 ms .* ~70.0 ms .* visit$", tree, re.M)


def test_a_process_that_executes_counts_once(tmp_path):
    samples = Samples()
    samples.thread(tid=100).on_cpu("main", 10)
    for program in "/usr/bin/app", "/usr/bin/sed":
        samples.thread(tid=101, pid=101, program=program).on_cpu("main", 10)
    samples.thread(tid=102, pid=101, program="/usr/bin/sed").on_cpu("main", 10)
    assert "in 3 threads of 2 processes" in text(samples.save(tmp_path / "a.hwp"))
    samples.thread("ended unseen", tid=0).on_cpu("?", 10)
    assert "in at least 3 threads of 2 processes" in text(samples.save(tmp_path / "b.hwp"))


def test_the_table_marks_estimates_with_their_margin_and_counts_the_lost(recording):
    report = text(recording)
    assert re.search(r"~300 ms +60\.0% +4\.3 .* next_token \[inlined\]$", report, re.M)
    assert "memcpy [libc.so.6]" in report
    assert "3 samples were lost" in report


def test_idle_threads_do_not_crowd_out_the_waits_in_work(recording):
    waits = part(text(recording), "Off the CPU, in the middle of work: ~100 ms")
    assert "fsync in commit < handle < loop < main" in waits[0] and "50.0%" in waits[0]
    assert "futex in commit < handle" in waits[1]
    assert "waiting for a CPU" in waits[2] and len(waits) == 3
    idle = [(wait["stack"][0], wait["off_cpu_ns"]) for wait in sampled(recording)["idle_waits"]]
    assert idle == [("worker", 50_000 * MS), ("loop", 400 * MS)]


@pytest.mark.parametrize(
    "stack, system_call, is_idle",
    [
        (f"start;work;pthread_mutex_lock{LIBC};__lll_lock_wait{LIBC}", "futex", False),
        (f"start;work;fdatasync{LIBC}", "fdatasync", False),
        (f"start;work;pthread_cond_timedwait{LIBC}", "restart_syscall", True),
        (f"start;work;pthread_join{LIBC}", "futex", True),
        (f"start;work;nanosleep{LIBC}", "clock_nanosleep", True),
    ],
)
def test_a_thread_that_only_waits_is_idle_unless_it_is_stuck(tmp_path, stack, system_call, is_idle):
    samples = Samples()
    samples.thread().on_cpu("main", 100).waiting("main;pause", "clock_nanosleep", 9000)
    samples.thread("other").waiting(stack, system_call, 1000)
    found = sampled(samples.save(tmp_path / "a.hwp"))
    assert found["waiting_ns"] == (9000 if is_idle else 10_000) * MS


def test_one_function_has_its_lines_callees_callers_and_waits(recording):
    report = text("-f", "handle", recording)
    assert re.search(r"~400 ms +80\.0% .* app\.c:10$", part(report, "Lines of handle")[0])
    assert [row.split()[-1] for row in part(report, "Callees of handle")] == ["parse", "commit"]
    assert [row.split()[-1] for row in part(report, "Callers of handle")] == ["loop"]
    assert len(part(report, "Off the CPU: ~80.0 ms")) == 2
    (handle,) = sampled("-f", "handle", recording)["functions"]
    lines = [(line["line"], line["cpu_ns"]) for line in handle["lines"]]
    assert lines == [(10, 400 * MS), (11, 100 * MS)]


@pytest.mark.parametrize(
    "options, words",
    [
        (["-f", "hanlde"], "did you mean 'handle'"),
        (["--sort", "p99"], "self, total or name"),
        (["-e", "cycles"], "cpu, off-cpu and off-cpu-with-idle"),
        (["--min-share", "lots"], "a percentage from 0 to 100"),
        (["--min-share", "101"], "a percentage from 0 to 100"),
        (["--depth", "2", "--format", "json"], "is for --format tree"),
        (["--program", "nginx"], "no process of a program named 'nginx'"),
        (["--thread", "nobody"], "no thread matches"),
    ],
)
def test_what_samples_cannot_answer_is_refused_with_its_cause(recording, options, words):
    done = support.hwprof("report", *options, recording)
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr


def test_threads_programs_and_children_can_be_left_out(tmp_path):
    samples = Samples("/bin/sh")
    samples.thread("sh").on_cpu("run_script", 1)
    samples.thread("reader", pid=200, program="/usr/bin/app").on_cpu("read_all", 20)
    samples.thread("writer", pid=200, program="/usr/bin/app").on_cpu("write_all", 300)
    samples.save(tmp_path / "a.hwp")
    for target in tmp_path, tmp_path / "a.hwp":
        assert sampled(target)["cpu_ns"] == 321 * MS
        assert sampled("--program", "app", target)["cpu_ns"] == 320 * MS
        assert sampled("--no-children", target)["cpu_ns"] == 1 * MS
        assert sampled("--thread", "read*", target)["cpu_ns"] == 20 * MS


def test_runs_add_up_and_a_copy_or_a_save_counts_once(tmp_path, recording):
    other = server().save(tmp_path / "other.hwp")
    copy = shutil.copy(recording, tmp_path / "copy.hwp")
    assert sampled(recording, other, copy)["cpu_ns"] == 1000 * MS
    support.hwprof("save", recording, "-o", tmp_path / "saved.hwp", check=True)
    assert sampled(tmp_path / "saved.hwp") == sampled(recording)


def test_another_event_is_no_time(tmp_path, recording):
    samples = Samples(event="cache-misses")
    samples.thread().events("main;scan", 200, 5000)
    path = samples.save(tmp_path / "a.hwp")
    scan = sampled(path)["functions"][0]
    assert scan["events"]["self"] == 1_000_000 and "cpu_ns" not in scan
    assert text(path).startswith("cache-misses: ~1")
    assert "do not add up" in support.report(recording, path)["warnings"][0]


def tree_names(*arguments):
    """Each line's name, with its indentation."""
    title, *lines = text("--format", "tree", *arguments).split("\n\n")[0].splitlines()
    rows = [line for line in lines if not line.startswith(("Left out", "> is"))]
    start = title.index("function")
    return [row[start:] for row in rows]


def test_the_tree_nests_callees_and_leaves_out_idle_threads(recording):
    assert tree_names("--depth", "4", recording) == [
        *("main", "  loop", "    handle", "      parse", "      commit")
    ]
    assert tree_names("--min-share", "50%", recording)[-1] == "        next_token [inlined]"
    assert "start" in tree_names("-e", "off-cpu-with-idle", recording)


def test_a_chosen_function_is_one_top_of_the_tree_whoever_calls_it(tmp_path):
    samples = Samples()
    samples.thread().on_cpu("main;a;hash;mix", 10).on_cpu("main;b;hash;mix", 30)
    path = samples.save(tmp_path / "a.hwp")
    assert tree_names("-f", "hash", path) == ["hash", "  mix"]
    assert "~40.0 ms" in text("--format", "tree", "-f", "hash", path).splitlines()[2]


def test_a_long_run_of_single_callees_is_not_indented(tmp_path):
    samples, chain = Samples(), ";".join(f"layer{i}" for i in range(40))
    samples.thread().on_cpu(chain + ";a;a1", 20).on_cpu(chain + ";b", 10)
    names = tree_names(samples.save(tmp_path / "a.hwp"))
    assert names[-4:] == ["> layer39", "    a", "    > a1", "    b"]


def wide_tree(kind):
    paths = [(f"main/f{i}/g{j}", 1 + 4000 // (1 + i * j)) for i in range(1, 30) for j in range(30)]
    if kind == "sampled":
        recording = Samples()
        thread = recording.thread()
        for path, weight in paths:
            thread.on_cpu(path.replace("/", ";"), weight)
        return recording
    recording = Recording([])
    thread = recording.thread("main")
    for path, weight in paths:
        for callers in path, path.rpartition("/")[0], "main":
            thread.call(callers, weight)
    return recording


@pytest.mark.parametrize("kind", ["sampled", "measured"])
def test_a_large_tree_is_cut_to_a_few_screens_and_says_so(tmp_path, kind):
    path = wide_tree(kind).save(tmp_path / "a.hwp")
    shown = len(tree_names(path))
    left_out = re.search(r"Left out: (\d+) paths with under", text("--format", "tree", path))
    assert 30 < shown <= 120 and shown + int(left_out[1]) == 900
    assert len(tree_names("--min-share", "0", path)) == 900
    assert len(tree_names("--depth", "2", path)) == 30


def test_names_stay_text_in_every_format(tmp_path):
    samples = Samples()
    samples.thread("\x1b[2J").waiting("=cmd|\x1b]0", "read", 9).on_cpu("=cmd|\x1b]0;\udcff", 5)
    path = samples.save(tmp_path / "a.hwp")
    for format in "table", "tree", "csv", "json":
        assert "\x1b" not in text("--format", format, "--per-thread", path)
    rows = by_name(csv.DictReader(io.StringIO(text("--format", "csv", path))))
    assert rows["'=cmd|\\x1b]0"]["cpu_ns.total"] == str(5 * MS)


def test_damage_inside_the_samples_never_crashes_the_reader(tmp_path, recording):
    whole = recording.read_bytes()
    (header_bytes,) = struct.unpack_from("<I", whole, 12)
    offset, _, _ = struct.unpack_from("<QQQ", whole, header_bytes)
    plain, chance, statuses = zlib.decompress(whole[offset:]), random.Random(1), set()
    for _ in range(60):
        damaged = bytearray(plain)
        damaged[chance.randrange(header_bytes, len(plain))] = chance.randrange(256)
        body = zlib.compress(damaged, 0)
        file = bytearray(whole[:offset] + body)
        struct.pack_into("<Q", file, header_bytes + 8, len(body))
        (tmp_path / "a.hwp").write_bytes(file)
        statuses.add(support.hwprof("report", tmp_path / "a.hwp").returncode)
    assert statuses == {0, 2}
