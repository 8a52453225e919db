"""The loaded command policy, asked by program."""

from typing import Any, NamedTuple

from conductor_md.governance.shell.patterns import Arguments
from conductor_md.project.errors import Problem

Entry = dict[str, Any]


class CommandPolicy(NamedTuple):
    """With a `problem`, this is the last valid policy, or the kit's."""

    rows: list[Entry]
    tables: dict[str, dict[str, list[int]]]
    problem: Problem | None

    def entries(self, table: str, program: str) -> list[Entry]:
        """The rows for *program*. `python3.12` and `mkfs.ext4` also get those of their plain names."""
        index = self.tables[table]
        names = dict.fromkeys([program, program.rstrip("0123456789."), program.partition(".")[0]])
        if program.endswith((".py", ".sh", ".js", ".rb", ".ps1")):  # a script is not its namesake
            names = {program: None}
        return [self.rows[number] for name in names for number in index.get(name, ())]

    def knows(self, program: str) -> bool:
        return any(self.entries(table, program) for table in self.tables)

    def fitting(self, table: str, program: str, arguments: Arguments) -> list[Entry]:
        """The rows for *program* whose When fits and whose Unless does not."""
        entries = self.entries(table, program)
        return [e for e in entries if arguments.fit(e["when"]) and not arguments.fit(e.get("unless", ()))]

    def valued(self, program: str, column: str = "options") -> list[str]:
        """The options of *program* that take a value; or those in the "folder" column."""
        return [option for entry in self.entries("options", program) for option in entry[column]]


def program_name(word: str) -> str:
    """`rm` for `/bin/rm`, `RM.exe` and `$RM`; `prisma` for `prisma@5`."""
    name = word.replace("\\", "/").rpartition("/")[2].lower()
    name = name.strip("${}") if name.startswith("$") else name
    for suffix in (".exe", ".cmd", ".bat"):
        name = name.removesuffix(suffix)
    return name.partition("@")[0].partition("==")[0]
