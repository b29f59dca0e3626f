"""Fills the templates of completions/ with the commands, their options and their values."""

import re
import shlex
from pathlib import Path

from help_text import Command, Option

TEMPLATES = Path(__file__).parent / "completions"

# Words that a value can be. An option is offered those that its own help mentions.
CHOICES = {
    "--format": "stat table tree text json csv pprof folded svg trace html",
    "--statistic": "mean self total median p99",
    "--read": "auto rdpmc read",
}
COMMON_EVENTS = (
    "time-ns cpu-time-ns context-switches page-faults cycles instructions cache-references "
    "cache-misses branches branch-misses allocs alloc-bytes frees read-bytes write-bytes io-calls "
    "fsyncs syscalls waits go-states"
)


def choices(command: Command, option: Option) -> str:
    if option.names[-1] in ("--event", "--events"):
        return COMMON_EVENTS
    mentioned = re.findall(r"\w+", f"{option.value} {option.help}")
    mentioned += re.findall(r"^  (\w+)  ", command.about, re.M)
    return " ".join(word for word in CHOICES.get(option.names[-1], "").split() if word in mentioned)


def takes_path(option: Option) -> bool:
    return bool(re.search("PATH|FILE|DIR|OUT", option.value))


def fill(template: str, **blocks: list[str]) -> str:
    """Puts each block in place of the comment "# @NAME@", at its indentation."""
    return re.sub(
        r"^( *)# @(\w+)@$",
        lambda mark: "\n".join(mark[1] + line for line in blocks[mark[2].lower()]),
        (TEMPLATES / template).read_text(),
        flags=re.M,
    )


def for_bash(commands: list[Command]) -> str:
    options = [f"'') words='{' '.join(command.name for command in commands)}' ;;"]
    values = []
    for command in commands:
        names = " ".join(option.names[-1] for option in command.options)
        options.append(f"{command.name}) words='{names}' ;;")
        for option in command.options:
            if option.value:
                patterns = " | ".join(f"{command.name}:{name}" for name in option.names)
                words = "FILE" if takes_path(option) else choices(command, option)
                words = "PID" if option.value == "PID" else words
                values.append(f"{patterns}) words='{words}' ;;")
    return fill("hwprof.bash", options=options, values=values)


def zsh_specifications(command: Command, option: Option) -> list[str]:
    description = re.sub(r"[\\\[\]:]", r"\\\g<0>", option.help)
    words = choices(command, option)
    action = "_files" if takes_path(option) else f"_sequence compadd - {words}" if words else " "
    if words and words != COMMON_EVENTS:
        action = f"({words})"
    if option.value == "PID":
        action = "_pids"
    value = f":{option.value.replace(':', ' ')}:{action}" if option.value else ""
    repeats = "*" if "repeated" in option.help else ""
    return [
        f"{repeats}{name}{('=' if name[1] == '-' else '+') if value else ''}[{description}]{value}"
        for name in option.names
    ]


def for_zsh(commands: list[Command]) -> str:
    options = []
    for command in commands:
        specifications = [s for o in command.options for s in zsh_specifications(command, o)]
        options.append(f"{command.name}) specifications=({shlex.join(specifications)}) ;;")
    summaries = [shlex.quote(f"{command.name}:{command.summary}") for command in commands]
    return fill("hwprof.zsh", commands=summaries, options=options)
