"""ROUTING.md: the table by which a team overrules the ranking."""

from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from conductor_md.project.cache import compiled
from conductor_md.project.errors import Problem, suggest
from conductor_md.project.files import read_text, write_atomically
from conductor_md.project.markdown import parse_document, read_layers
from conductor_md.project.paths import inside, matches
from conductor_md.project.root import Project
from conductor_md.project.tables import append_row, read_rows
from conductor_md.registry.features import stems
from conductor_md.registry.registry import Registry, Roster

FILE = "business/ROUTING.md"
OWN_FILES = ("ROUTING.md", FILE)  # people also look for it at the top of .conductor/
COLUMNS = ("keywords", "paths", "role", "fallback", "workflow", "context", "match")
MATCHES = ("any", "all", "hint")
NO_ROLE = ("none", "no role", "no-role")


class Rule(NamedTuple):
    """`keywords` maps each keyword's stems, joined by spaces, to the keyword as written.

    With `both` it needs a keyword and a path. A `hint` gives way to a clear specialist.
    """

    file: str
    line: int
    keywords: dict[str, str]
    paths: Sequence[str]
    roles: Sequence[str]
    fallback: Sequence[str]
    workflow: str
    context: Sequence[str]
    match: Sequence[str]

    @property
    def both(self) -> bool:
        return "all" in self.match

    @property
    def hint(self) -> bool:
        return "hint" in self.match

    def applies(self, stemmed: str, paths: Sequence[str]) -> bool:
        found = (bool(self.keyword_in(stemmed)), any(map(self.covers, paths)))
        return all(found) if self.both else any(found)

    def keyword_in(self, stemmed: str) -> str | None:
        """The first keyword in a text that has been through `stemmed_text`."""
        return next((word for phrase, word in self.keywords.items() if f" {phrase} " in stemmed), None)

    def covers(self, path: str) -> bool:
        return matches(path, self.paths)


def stemmed_text(text: str) -> str:
    return f" {' '.join(stems(text))} "


def means_no_role(name: str, roster: Roster) -> bool:
    return name.lower() in NO_ROLE and not roster.find(name)


def rule_files(project: Project) -> list[Path]:
    """The project's tables, then the kit's."""
    return [*(path for name in OWN_FILES for path in project.own(name)), project.kit / FILE]


def load_rules(
    project: Project, registry: Registry, files: Sequence[Path] | None = None
) -> tuple[list[Rule], list[Problem]]:
    """The rules that can be applied, and what is wrong with the others."""
    if files is None:
        value, problem = compiled(project, "routing", rule_files(project), _parse)
        parsed = list(map(Rule._make, value))
    else:
        parsed, problem = _parse(files), None
    rules, problems = [], [problem] if problem else []
    for rule in parsed:
        flaws = [Problem(rule.file, rule.line, *flaw) for flaw in _flaws(rule, project, registry)]
        problems += flaws
        rules += [] if flaws else [rule]
    return rules, problems


def add_rule(project: Project, keywords: Iterable[str] = (), paths: Iterable[str] = (), *, role: str) -> Path:
    """Add a row to the end of the project's ROUTING.md."""
    cells = {"keywords": ", ".join(keywords), "paths": ", ".join(f"`{glob}`" for glob in paths), "role": role}
    return add_row(project, FILE, "---\nformat: 1\n---\n" + read_text(project.kit / FILE), COLUMNS, cells)


def add_row(project: Project, name: str, opening: str, columns: Sequence[str], cells: dict[str, str]) -> Path:
    """Add a row to the table in `.conductor/<name>`, leaving every other byte of the file as it is."""
    path = project.followed(project.home / name).resolve()
    # `read_text` says what is wrong with a file, but drops its byte-order mark and line ends.
    text = path.read_bytes().decode() if path.exists() and read_text(path) else opening
    document = parse_document(text.lstrip("\ufeff"), path)
    document.check_format()
    write_atomically(path, append_row(text, document.sections, columns, cells))
    return path


def _flaws(rule: Rule, project: Project, registry: Registry) -> Iterable[tuple[str, str]]:
    for word in (word for word in rule.match if word not in MATCHES):
        yield f"the match cannot be {word!r}", suggest(word, MATCHES)
    if rule.both and ("any" in rule.match or not (rule.keywords and rule.paths)):
        yield "`all` needs both keywords and paths", "fill in both, or empty the Match cell"
    roles = [name for name in rule.roles if not means_no_role(name, registry.roles)]
    if len(roles) < len(rule.roles) and (roles or rule.fallback):
        yield "this rule says no role, and names one too", "keep one of the two"
    for name in (*roles, *rule.fallback):
        if name.lower() != "user" and len(registry.roles.find(name)) != 1:
            yield registry.roles.complaint(name)
    if rule.workflow and len(registry.workflows.find(rule.workflow)) != 1:
        yield registry.workflows.complaint(rule.workflow)
    for name in rule.context:
        rooted = PureWindowsPath(name).anchor or name.startswith("~")
        if rooted or any(inside(project.root, base / name) is None for base in (project.root, project.home)):
            yield f"the context path {name} leaves the project", "name a file inside it, from its root"


def _parse(sources: Sequence[Path]) -> list[Rule]:
    rules = []
    for document in read_layers(sources):
        for row in read_rows(document.sections, [], COLUMNS):
            keywords = {" ".join(stems(word)): word.strip("\"'“”") for word in row.items("keywords")}
            if "" in keywords:
                raise row.error(f"the keyword {keywords['']!r} has no letter or digit", "remove it")
            context = [name.replace("\\", "/") for name in row.items("context")]
            gives = (row.items("role"), row.items("fallback"), row.text("workflow"), context)
            match = [word.lower() for word in row.items("match")]
            rule = Rule(str(row.path), row.line, keywords, row.items("paths"), *gives, match)
            if not rule.keywords and not rule.paths:
                raise row.error("this rule can never apply", "give it keywords or paths")
            if not (rule.roles or rule.workflow or rule.context):
                raise row.error("this rule changes nothing", "give it a role, a workflow or context")
            if rule.fallback and not rule.roles:
                raise row.error("this rule has a fallback but no role", "give it a role")
            if any(name.lower() == "user" for name in rule.roles):
                raise row.error("the user is no role", "write `user` only under Fallback")
            rules.append(rule)
    return rules
