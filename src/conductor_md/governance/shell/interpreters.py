"""Where an interpreter gets its code: from an argument, a file or its input."""

from collections.abc import Sequence
from typing import NamedTuple

from conductor_md.governance.shell.patterns import read_arguments
from conductor_md.governance.shell.policy import Entry
from conductor_md.governance.shell.syntax import unescape


class Invocation(NamedTuple):
    """`code` is given as text; `script` is a file or module and its arguments."""

    code: Sequence[str] = ()
    script: Sequence[str] = ()
    reads_input: bool = False


def read_invocation(entry: Entry, words: Sequence[str]) -> Invocation:
    """What a program under "Interpreters" does with the arguments *words*."""
    shell = entry["language"] == "shell"
    client = entry["language"] in ("sql", "redis") or "operands" in entry["code"]
    # A shell's -c is a switch: the code is its first operand, wherever the switch stands.
    valued = [*entry["options"], *entry["module"], *([] if shell else entry["code"])]
    arguments = read_arguments(words, valued, None if client else 0)
    operands = [operand.text for operand in arguments.operands]
    code = arguments.values(entry["code"])
    if client:
        return Invocation(code + (operands if "operands" in entry["code"] else []), reads_input=True)
    if module := arguments.values(entry["module"]):
        start = next((at for at, word in enumerate(words) if word.endswith(module[0])), len(words))
        return Invocation(script=[module[0], *words[start + 1 :]])
    if code:
        return Invocation((shell and operands) or code)
    if shell and arguments.fit(["-n"]):  # only checks the syntax
        return Invocation()
    if not operands or operands[0].startswith(("-", "/dev/stdin")) or (shell and arguments.fit(["-s"])):
        return Invocation(reads_input=True)
    return Invocation(script=words[arguments.operands[0].position :])


def printed(program: str, words: Sequence[str]) -> str:
    """What `echo` or `printf` prints."""
    if program == "echo":
        text = " ".join(word for word in words if word not in ("-n", "-e", "-ne", "-en"))
        return unescape(text) if {"-e", "-ne", "-en"} & set(words) else text
    form, *values = words or [""]
    first, *pieces = unescape(form).split("%s")
    if not pieces or not values:
        return first + "".join(pieces)
    slots = ((at % len(pieces), value) for at, value in enumerate(values))
    return "".join(("" if slot else first) + value + pieces[slot] for slot, value in slots)
