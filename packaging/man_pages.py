"""Man pages for the commands, by way of scdoc."""

import re
import subprocess
import textwrap
from pathlib import Path

from help_text import Command, Option

OVERVIEW = Path(__file__).parent / "man" / "hwprof.1.scd"


def roff(source: str) -> str:
    return subprocess.check_output(["scdoc"], input=source, encoding="utf-8")


def escaped(text: str) -> str:
    """Text in which nothing is scdoc's markup."""
    return re.sub(r"^(?=[-#.\[|\];:`])", r"\\", re.sub(r"[\\*_+]", r"\\\g<0>", text), flags=re.M)


def paragraph(text: str) -> str:
    """Indented lines are an example or a table, and keep their layout."""
    if not re.search(r"^ ", text, re.M):
        return escaped(text.replace("\n", " "))
    literal = re.sub(r"[\\`]", r"\\\g<0>", textwrap.dedent(text))
    return f"```\n{literal}\n```"


def entry(option: Option) -> str:
    names = ", ".join(f"*{name}*" for name in option.names)
    value = f" _{escaped(option.value)}_" if option.value else ""
    return f"{names}{value}\n\t{escaped(option.help)}"


def page(command: Command) -> str:
    parts = [
        f"hwprof-{command.name}(1)",
        "# NAME",
        f"hwprof-{command.name} - {escaped(command.summary)}",
        "# SYNOPSIS",
        "++\n".join(escaped(line.strip()) for line in command.usage.splitlines()),
        "# DESCRIPTION",
        *map(paragraph, command.about.split("\n\n")),
        "# OPTIONS",
        *map(entry, command.options),
        "# SEE ALSO",
        "*hwprof*(1), *hwprof*(7)\n",
    ]
    return roff("\n\n".join(parts))


def overview(commands: list[Command]) -> str:
    entries = (f"*hwprof-{c.name}*(1)\n\t{escaped(c.summary)}." for c in commands)
    return roff(OVERVIEW.read_text().replace("; @COMMANDS@", "\n\n".join(entries)))
