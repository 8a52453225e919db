"""The phrases by which a task is read, from registry/language.md."""

from collections.abc import Sequence
from pathlib import Path

from conductor_md.project.cache import compiled
from conductor_md.project.errors import FileError, suggest
from conductor_md.project.markdown import read_layers, split_list
from conductor_md.project.root import Project
from conductor_md.registry.features import words
from conductor_md.session.state import MODES

EXCLUDES_REST = "excludes what follows"
EXCLUDES_CLAUSE = "excludes its clause"
EXCLUDES_BRIEFLY = "excludes a short clause"
NO_CHANGES = "asks for no changes"
NO_CHANGES_CLAUSE = "asks for no changes, as a whole clause"
NO_CODE_CHANGES = "asks for no changes to code"
NOT_CODE = "is not code"
ORDER = "orders a change"
SUBJECT = "makes a negation a description"
LIMITS_BAN = "limits a ban"
NEW_PART = "starts another part"
REQUEST = "starts a request"
AND = "adds to a clause"
THING = "starts a thing"
OPENING = "other words for the opening of a clause"
NEGATES = "negates what follows"
INVOKES = "calls a workflow by name"
ADDRESSES = "speaks to a role"
TAKES_A_THING = "comes before a thing"
NAMES_CODE = "follows the name of some code"
POINTS = "points at the open file"
POLITE = "asks politely"
ANSWER = "changes only the answer"
CONDITION = "starts a condition"
_LEAD_INS = (OPENING, NEW_PART, AND, POLITE)
_HEADINGS = (
    *(EXCLUDES_REST, EXCLUDES_CLAUSE, NO_CHANGES, NO_CHANGES_CLAUSE, LIMITS_BAN, NEW_PART, REQUEST, OPENING),
    *(AND, THING, EXCLUDES_BRIEFLY, NO_CODE_CHANGES, NOT_CODE, ORDER, SUBJECT),
    *(NEGATES, INVOKES, ADDRESSES, TAKES_A_THING, NAMES_CODE, POINTS, POLITE, ANSWER, CONDITION),
    *(f"chooses {mode}" for mode in MODES),
)
Phrases = dict[str, dict[str, list[list[str]]]]


class Language:
    def __init__(self, project: Project) -> None:
        value, self.problem = compiled(project, "language", project.layers("registry/language.md"), _parse)
        self._phrases: Phrases = value

    def length_at(self, heading: str, said: list[str], at: int = 0) -> int:
        """How many words the longest phrase under *heading* has that starts at `said[at]`; 0 if none does."""
        for phrase in self._phrases[heading].get(said[at], ()) if at < len(said) else ():
            if said[at : at + len(phrase)] == phrase:
                return len(phrase)
        return 0

    def ends_at(self, heading: str, said: list[str], at: int) -> bool:
        """Whether a phrase under *heading* ends just before `said[at]`."""
        return any(end == at for _, end in self.spans(heading, said))

    def without_lead_in(self, statement: str) -> str:
        """*statement* from where its request starts, as after "ok, could you"."""
        while statement.startswith("@"):
            statement = statement.partition(" ")[2]
        said, at = words(statement), 0
        while length := max(self.length_at(heading, said, at) for heading in _LEAD_INS):
            at += length
        return " ".join(said[at:]) if at else statement

    def spans(self, heading: str, said: list[str]) -> list[tuple[int, int]]:
        """Where in *said* each phrase under *heading* starts and ends."""
        known = self._phrases[heading]
        starts = (at for at, word in enumerate(said) if word in known)
        return [(at, at + length) for at in starts if (length := self.length_at(heading, said, at))]


def _parse(sources: Sequence[Path]) -> Phrases:
    """Under each heading, the phrases by first word, longest first."""
    phrases: Phrases = {heading: {} for heading in _HEADINGS}
    for document in read_layers(sources):
        for section in (section for section in document.sections if section.level > 1):
            if (heading := section.title.lower()) not in phrases:
                raise FileError(document.path, section.line, "unknown heading", suggest(heading, _HEADINGS))
            for said in filter(
                None, (words(i) for bullet in section.bullets() for i in split_list(bullet.text))
            ):
                same_start = phrases[heading].setdefault(said[0], [])
                same_start.append(said)
                same_start.sort(key=len, reverse=True)
    return phrases
