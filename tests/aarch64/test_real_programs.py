"""Debian's arm64 programs do with every function measured what they do bare."""

import json

import emulation
import pytest
import support

SQL = """
create table t(a integer primary key, b text);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 2000)
insert into t select i, printf('%x', i * 7919) from n;
create index by_b on t(b);
select count(*), sum(length(b)), max(b) from t where b like '%a%';
select json_group_array(b) from (select b from t order by b desc limit 5);
"""
PYTHON = """
import json, re, threading, zlib
words = [str(i * 7919) for i in range(2000)]
thread = threading.Thread(target=words.sort)
thread.start()
thread.join()
try:
    json.loads("[")
except ValueError as error:
    print(error, zlib.crc32(re.sub("1+", "x", json.dumps(words)).encode()))
"""
# Each with its selectors, the module that holds its work, and a function that it must call.
PROGRAMS = {
    "sqlite3": (["/usr/bin/sqlite3", ":memory:", SQL], "*", "libsqlite3.so.0", "sqlite3VdbeExec"),
    "python3": (["/usr/bin/python3", "-c", PYTHON], "*", "/usr/bin/python3", "PyList_New"),
    "libc": (["/usr/bin/sqlite3", ":memory:", SQL], "*@libc.so.6", "libc.so.6", "malloc"),
}


def analyze(command, *arguments):
    done = emulation.QemuUser().execute([support.HWPROF, command, "--format", "json", *arguments])
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("emulator", ["qemu_user", "qemu_system"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_program_is_unchanged(name, emulator, request):
    command, selectors, module, function = PROGRAMS[name]
    machine, folder = request.getfixturevalue(emulator), support.scratch_directory()
    support.copy_library(folder)
    settings = [f"LD_PRELOAD={folder / support.LIBRARY.name}", f"HWPROF_FUNCS={selectors}"]
    bare = machine.execute(command, cwd=folder)
    done = machine.execute(["env", *settings, *command], cwd=folder)
    assert bare.returncode == 0 and bare.stdout, bare.stderr
    assert (done.returncode, done.stdout) == (0, bare.stdout), done.stderr

    report = analyze("report", *folder.glob("*.hwp"))
    assert support.function(report, function)["measured"] > 0
    path = module if "/" in module else f"/usr/lib/aarch64-linux-gnu/{module}"
    matched = analyze("list", emulation.ROOT / path.lstrip("/"), selectors)["functions"]
    print(f"{len(matched)} matched, {len(report['functions'])} called; {report['skipped']}")
    assert len(matched) > 1000 and len(report["skipped"]) <= len(matched) / 100
