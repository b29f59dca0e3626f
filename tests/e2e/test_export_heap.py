"""The live heap in the exports, on the page and from `serve`."""

import functools
import json
import re

import pytest

import exports
import support
from exports import NAMES, choose_event
from live_support import host, refusal, server
from test_export_pprof import pprof, top
from test_live_heap import stripped_keeper


@functools.cache
def leaking():
    return exports.record([support.build("heap/live.cc"), "leak"], "leaks_its_block", heap="1")


def live_bytes(function):
    sites = json.loads(exports.shown(leaking(), "heap", "--format", "json"))["sites"]
    return sum(site["live_bytes"] for site in sites if function in site["stack"])


def test_folded_stacks_of_the_heap_agree_with_its_report():
    lines = exports.exported(leaking(), "a.folded", "-e", "inuse_space").splitlines()
    leaked = sum(int(line.split()[-1]) for line in lines if ";leaks_its_block" in line)
    assert leaked == live_bytes("leaks_its_block") > 0
    assert not any("frees_its_block" in line for line in lines)
    assert "frees_its_block" in exports.exported(leaking(), "a.folded", "-e", "alloc_space")


def test_a_recording_without_the_heap_says_how_to_get_it(tmp_path):
    recordings = exports.shop().recordings
    assert "--heap" in refusal("export", "-e", "inuse_space", "-o", tmp_path / "a.svg", *recordings)
    with server(*recordings) as serving:
        status, body = serving.ask("/debug/pprof/heap")
    assert status == 404 and b"HWPROF_HEAP=1" in body


@pytest.mark.slow
def test_pprof_opens_the_served_heap_on_the_bytes_in_use():
    with server(*leaking().recordings) as serving:
        url = f"{serving.url}/debug/pprof"
        types = pprof("-raw", f"{url}/heap").split("Samples:\n")[1].splitlines()[0].split()
        shown = top("inuse_space", "-unit=B", f"{url}/heap")
        assert "Type: alloc_space" in pprof("-top", f"{url}/allocs")
    assert types == [
        "alloc_objects/count",
        "alloc_space/bytes",
        "inuse_objects/count",
        "inuse_space/bytes[dflt]",
    ]
    assert shown["leaks_its_block"][1] == live_bytes("leaks_its_block")


@pytest.mark.slow
def test_a_window_of_the_heap_is_its_growth(tmp_path):
    with host(tmp_path, HEAP="1") as app, server(app.pid) as serving:
        whole, window = (
            pprof("-top", "-unit=B", f"{serving.url}/debug/pprof/heap{query}")
            for query in ("", "?seconds=1")
        )
    assert [re.search(r"of (\d+)\w* total", text)[1] == "0" for text in (whole, window)] == [
        False,
        True,
    ]


@pytest.mark.slow
def test_the_page_has_the_heap_beside_the_measured_functions(page):
    page.open(exports.export(leaking(), "a.html"))
    assert page.texts("#events .status") == ["Measured", "Heap"]
    assert page.texts("#events .captioned button") == ["time-ns", "inuse_space"]
    choose_event(page, "inuse_space")
    assert "leaks_its_block" in page.texts(NAMES) and "frees_its_block" not in page.texts(NAMES)
    choose_event(page, "alloc_space")
    assert "frees_its_block" in page.texts(NAMES)


@pytest.mark.slow
def test_the_page_does_not_take_a_go_heap_for_another_process(page, tmp_path):
    record = ["record", "--heap", "-f", "main.work", "-o", "go.hwp", "--"]
    support.hwprof(*record, stripped_keeper("debian"), cwd=tmp_path, check=True)
    support.hwprof("export", "-o", "a.html", "go.hwp", cwd=tmp_path, check=True)
    page.open(tmp_path / "a.html")
    assert " · pid " in page.text("#run")
