"""What the compiler has made of the library."""

import re

import support


def test_only_the_code_that_saves_them_names_vector_registers():
    listing = support.run(["aarch64-linux-gnu-objdump", "-d", support.LIBRARY], check=True).stdout
    functions = re.findall(r"^\w+ <(\S+)>:\n((?:.+\n)+)", listing, re.M)
    vector = re.compile(r"\t[a-z]\S*\t(.*[ {])?[vzq]\d+\b|\tfmov")
    named = {name for name, code in functions if vector.search(code)}
    assert named == {"arch_call_aside", "arch_syscall"}
