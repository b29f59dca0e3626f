"""The names that users rely on; see docs/json.md. Add to these lists, and never take away."""

import csv
import json
import re

import pytest

import live_support
import support
import synthetic

STATISTICS = "--fail-above --significance --statistic --function --event --thread -a --all --format"
TARGET = " --no-children --program"
OPTIONS = {
    "record": "-f --funcs -e --events -o --output -r --runs --ring --stacks --budget --read "
    "--paused -q --quiet --format --report --no-report --wait -p --pid -d --duration --arg"
    + TARGET,
    "attach": "-f --funcs -e --events -o --output --ring --stacks --budget --read --keep-ended "
    "--paused -q --quiet -p --pid --arg" + TARGET,
    "detach": "-f --funcs -p --pid" + TARGET,
    "report": "--format -f --function -t --thread -e --event -s --sort -n --limit --per-thread "
    "--histogram --by" + TARGET,
    "list": "-f --funcs --format",
    "doctor": "-e --events --format",
    "explain": "--thread --format" + TARGET,
    "why": "-p --pid -d --duration --budget -e --events --arg -o --output --format --let-finish "
    "-q --quiet" + TARGET,
    "slowest": "-n --limit --thread --format" + TARGET,
    "diff": STATISTICS + TARGET,
    "compare": "-f --funcs -e --events -r --runs -w --warmup -o --output --show-output "
    + STATISTICS,
    "export": "--format -o --output -e --event -f --function -t --thread --from --to --max-calls "
    "--no-native" + TARGET,
    "start": TARGET,
    "stop": TARGET,
    "reset": TARGET,
    "top": "-d --interval -n --count -b --batch -s --sort -r --reverse -f --function -t --thread "
    "-H --per-thread -a --per-call -c --totals" + TARGET,
    "serve": "-l --listen --allow-host --max-seconds --max-series --show-args" + TARGET,
}
FORMATS = {"report": "stat table tree json csv", "export": "pprof folded svg trace html"}
ROUTES = "/ /metrics /debug/pprof/ /debug/pprof/profile?seconds=1 /debug/pprof/allocs"

ROW = "calls open unwound measured counters open_age_ns ipc"
REPORT_KEYS = {
    "": "schema duration_ns events functions skipped warnings processes ring",
    "events": "name status reason remedy unit method user kernel probe_share probe_noise",
    "functions": f"name symbol module threads entry_only reason measured_for_ns {ROW}",
    "functions.threads": f"thread pid tid name folded_threads {ROW}",
    "functions.counters.cache-misses": "total self mean min max p50 p90 p95 p99 zero_calls "
    "partial_calls estimated interval within_noise per_1000_instructions histogram",
    "skipped": "name reason",
    "processes": "pid program command host file state attached paused resets duration_ns",
    "ring": "records overwritten",
}
LIST_KEYS = {
    "functions": "name symbol patchable reason entry_only module address size",
    "skipped": "name reason",
}
CSV_COLUMNS = (
    "name symbol module thread pid tid thread_name calls open unwound measured ipc "
    "cache-misses.per_1000_instructions measured_for_ns"
)
CSV_FIGURES = "total self mean min p50 p90 p95 p99 max zero_calls partial_calls margin"


def steps():
    return support.build("record/steps.c")


def missing_keys(document, promised):
    """`promised` gives, for a path of keys, those that some object there must have."""
    missing = []
    for path, keys in promised.items():
        objects = [document]
        for step in filter(None, path.split(".")):
            values = [each[step] for each in objects if step in each]
            objects = sum((value if isinstance(value, list) else [value] for value in values), [])
        missing += [f"{path}.{key}" for key in keys.split() if not any(key in o for o in objects)]
    return missing


@pytest.fixture(name="marked")
def recording_with_every_mark(tmp_path):
    recording = synthetic.Recording(["cycles", "instructions", "cache-misses", "branch-misses"])
    recording.unavailable("branch-misses", "why", "how")
    misses = recording.events["cache-misses"]
    misses.probe_noise, misses.method = 5, recording.text("read")
    recording.note(synthetic.SKIPPED, "short", "why")
    thread = recording.thread()
    thread.head.lives = 2
    thread.open_call("loop", 100, 100, 100, 100)
    thread.call("sampled", 9, 9, 9, 1, times=9, weight=2)
    thread.pass_over("sampled", 9)
    thread.call("partial", 9, 9, 9, 9, partial=(3,))
    function = recording.function("partial")
    function.flags, function.reason = 1, recording.text("why")
    return recording.save(tmp_path / "marked.hwp")


@pytest.mark.parametrize("command", OPTIONS)
def test_commands_and_their_options(command):
    shown = support.hwprof(command, "--help", check=True).stdout
    offered = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)", shown, re.M)
    assert set(OPTIONS[command].split()) | {"-h", "--help"} <= set(sum(offered, ()))
    assert re.search(rf"^  {command} ", support.hwprof("--help", check=True).stdout, re.M)
    assert support.hwprof(command, "--no-such-option").returncode == 2


def test_formats(tmp_path, marked):
    for style in FORMATS["report"].split():
        assert "sampled" in support.hwprof("report", "--format", style, marked, check=True).stdout
    for style in FORMATS["export"].split():
        support.hwprof("export", "--format", style, "-o", tmp_path / style, marked, check=True)
        assert (tmp_path / style).stat().st_size


def test_json_keys_of_report(marked):
    report = support.report(marked, "--histogram")
    assert (report["schema"], missing_keys(report, REPORT_KEYS)) == (1, [])


def test_json_keys_of_list():
    done = support.hwprof("list", "--format", "json", steps(), "step,_start,absent")
    assert missing_keys(json.loads(done.stdout), LIST_KEYS) == []


def test_csv_columns(marked):
    shown = support.hwprof("report", "--format", "csv", "--per-thread", marked).stdout
    promised = CSV_COLUMNS.split() + [f"time-ns.{key}" for key in CSV_FIGURES.split()]
    assert set(promised) <= set(next(csv.reader(shown.splitlines())))


def test_routes(tmp_path):
    with live_support.host(tmp_path) as host, live_support.server(host.pid) as server:
        assert [route for route in ROUTES.split() if server.ask(route)[0] != 200] == []


@pytest.mark.parametrize("name", ["RING", "STACKS", "BUDGET", "PAUSED", "READ", "QUIET"])
def test_the_library_reads_each_setting(tmp_path, name):
    run = support.profile([steps(), 1, 0], "step", tmp_path, env={f"HWPROF_{name}": "nonsense"})
    assert run.returncode == 0 and f"HWPROF_{name}" in run.stderr


def test_the_variables_that_name_things(tmp_path):
    settings = {"HWPROF_EVENTS": "faults", "HWPROF_OUTPUT": "%e.%h.%p.hwp"}
    run = support.profile([steps(), 1, 0], "step", tmp_path, env=settings)
    report = run.report()
    (process,) = report["processes"]
    assert run.recordings[0].name == f"steps.{process['host']}.{process['pid']}.hwp"
    assert list(support.function(report, "step")["counters"]) == ["time-ns", "page-faults"]
    assert "\nHWPROF_RUN=" in "\n" + support.profile(["env"], "step", tmp_path).stdout
    elsewhere = support.hwprof(
        "record", "-f", "step", "true", env={"HWPROF_LIBRARY": "/none"}, cwd=tmp_path
    )
    assert "HWPROF_LIBRARY '/none'" in elsewhere.stderr


def test_the_default_events_and_file(tmp_path):
    run = support.profile([steps(), 1, 0], "step", tmp_path)
    report = run.report()
    assert run.recordings[0].name == f"hwprof.{report['processes'][0]['pid']}.hwp"
    names = ",".join(event["name"] for event in report["events"][1:])
    assert names == "context-switches,cycles,cache-misses,branch-misses,instructions,cpu-time-ns"


def test_the_header(tmp_path):
    program = support.build("reader/header_user.c", "-Werror")
    run = support.profile([program], "", tmp_path)
    assert run.returncode == 0 and "time-ns 1" in run.stdout
    assert {row["name"] for row in run.report()["functions"]} == {"paired", "scoped"}
