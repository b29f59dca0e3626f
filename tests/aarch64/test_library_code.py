"""What the compiler has made of the library."""

import re
from pathlib import Path

import support


def test_only_the_code_that_saves_them_names_vector_registers():
    """The thunks are left out: objdump takes minutes over their marks for code and data."""
    core, host = support.LIBRARY.with_name("libcore.a.p"), Path(f"{support.LIBRARY}.p")
    objects = [*core.glob("*.o"), *host.glob("*.o")]
    objects = [file for file in objects if "thunks.S" not in file.name]
    listing = support.run(["aarch64-linux-gnu-objdump", "-d", *objects], check=True).stdout
    functions = re.findall(r"^\w+ <(\S+)>:\n((?:.+\n)+)", listing, re.M)
    vector = re.compile(r"\t[a-z]\S*\t(.*[ {])?[vzq]\d+\b|\tfmov")
    named = {name for name, code in functions if vector.search(code)}
    assert named == {"arch_call_on_stack", "arch_syscall", "arch_float_argument"}  # it only reads
