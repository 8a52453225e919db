"""Parsing a task: its clauses, what it rules out, the paths and roles it names, and any mode it asks for."""

import re
from typing import NamedTuple

from conductor_md.project.errors import ConductorError
from conductor_md.project.words import is_chinese
from conductor_md.registry.features import words
from conductor_md.routing import language as phrases
from conductor_md.routing.bans import describes, find_ban, orders_other_than_code
from conductor_md.routing.language import Language
from conductor_md.routing.pasted import ends, split_pasted, typed
from conductor_md.session.state import MODES

MAX_TASK_CHARS = 1_000_000
MOST_REQUESTS = 8
READ_CHARS = 3_000  # of a longer text, this much from each end is read
_BREAK = re.compile(
    r"([.;:!?,](?!\S)|[\n。，；：！？、]| (?:[-–—+&]|-+>) | (?=(?:and|then|plus|but|as well as|along with) ))"
)
_LIST_ITEM = r"(?m)^ *(?:[-*•]|\d{1,2}[.)、]) +"
_STATEMENT_END = re.compile(r"[.;:!?,](?!\S)|[\n。，；：！？]| (?:but|[-–—]) ")
_COMMAND = r"(?:/\w[\w.:-]*|\$[a-z][a-z0-9:-]+)(?!\S)"
_PASTED_PLAN = r" \d+ to (?:add|import),|\s*\n\s*1[.)] "  # from Terraform, or numbered steps to carry out
_ABOUT_THE_AGENT = (["you"], ["youre"], ["possible"], ["unsure"], ["你"])
_PATH = re.compile(r"[\w.@~-]*[/\\][\w./\\@-]+|[\w.-]*\.[a-z]\w{0,9}\b|\b[A-Z][a-z]+file\b", re.A)

# How a clause is joined to the one before it.
COMMA, SENTENCE, AND, AND_THING, REQUEST, NEW_PART = range(6)
_MENTION = r"(?<![!-~])@([A-Za-z0-9][A-Za-z0-9_./-]*[A-Za-z0-9]|\w[\w-]*)(?![(@=A-Za-z0-9_/])"
_CLAUSE_ENDS = tuple(".,;:!?\n。，；：！？")


class Clause(NamedTuple):
    """`asks` is whether it is put as a request."""

    text: str
    opening: int
    asks: bool


class Reading(NamedTuple):
    """Of what was `typed`, `prose` is the user's own words; `clauses` leave out what is `excluded`.

    `statements` are the prose between its punctuation marks, less all that it `negates`.
    `requests` are the first few, less their courtesies, such as a `polite` "could you". It `orders` if one
    opens with a verb of change, and `edits_the_answer` if what is to change is a plan or an explanation.
    `pointed_at` is the editor's open file, if the task is about that.
    """

    typed: str
    prose: str
    pasted: str
    clauses: tuple[Clause, ...]
    excluded: str
    paths: tuple[str, ...]
    mentions: tuple[str, ...]
    mode: str | None
    no_changes: bool
    statements: list[str]
    negates: bool
    requests: list[str]
    polite: bool
    orders: bool
    edits_the_answer: bool
    pointed_at: str

    @property
    def command(self) -> str:
        """The name in a leading `/command`, which may have dots and colons, or in Codex's `$skill`."""
        found = self.typed[:1] in "/$" and re.match(_COMMAND, self.typed)
        return found[0][1:] if found else ""

    @property
    def wanted(self) -> str:
        return "\n".join(clause.text for clause in self.clauses)

    @property
    def subject(self) -> str:
        """What is wanted and what was pasted."""
        return f"{self.wanted}\n{self.pasted}"


def check_task(task: str) -> None:
    if len(task) > MAX_TASK_CHARS:
        raise ConductorError(
            f"the task is longer than {MAX_TASK_CHARS:,} characters; save long logs to a file and name it"
        )
    if not task.strip():
        raise ConductorError('the task is empty; say what to do, as in "add rate limiting to the login API"')


def read_task(task: str, language: Language) -> Reading:
    check_task(task)
    own = typed(task.replace("\r\n", "\n"))
    mode, task = _mode_prefix(own.text, language)
    prose, pasted = (ends(text, READ_CHARS) for text in split_pasted(task))
    prose = prose.strip()
    clauses, excluded, bans = _clauses(prose, language)
    free = "code" in bans.values() and any(orders_other_than_code(c.text, language) for c in clauses)
    no_changes = "everything" in bans.values() or ("code" in bans.values() and not free)
    for text in () if no_changes else bans:  # or the mode would still be guessed from it
        prose = prose.replace(text, " ")
    paths = _paths(" ".join(clause.text for clause in clauses))
    points = own.file and (own.selected or language.spans(phrases.POINTS, words(prose)))
    statements, negates = _statements(prose, language)
    mentions = tuple(name for name in addressed(prose, language) if any(f"@{name}" in s for s in statements))
    requests = list(filter(None, map(language.without_lead_in, statements[:MOST_REQUESTS])))
    polite = any(language.spans(phrases.POLITE, words(text)[:5]) for text in statements[:MOST_REQUESTS])
    orders = any(language.length_at(phrases.ORDER, words(text[:100])) for text in requests)
    edits_the_answer = bool(language.spans(phrases.ANSWER, words(" ".join(requests))))
    said = (prose, pasted, tuple(clauses), excluded, paths, mentions, mode, no_changes)
    return Reading(
        own.text,
        *said,
        statements,
        negates,
        requests,
        polite,
        orders,
        edits_the_answer,
        own.file if points else "",
    )


def _statements(prose: str, language: Language) -> tuple[list[str], bool]:
    statements, negates = [], False
    for text in _STATEMENT_END.split(prose):
        said = words(text)
        for start, _ in language.spans(phrases.NEGATES, said)[:1]:
            text, negates = text[: _offset(text, said, start)], True
        statements += [text.strip()] if text.strip() else []
    return statements, negates


def _clauses(prose: str, language: Language) -> tuple[list[Clause], str, dict[str, str]]:
    """What is wanted, what is ruled out, and the text of each ban with what it covers."""
    clauses: list[Clause] = []
    excluded: list[str] = []
    bans: dict[str, str] = {}
    condition = False
    pieces = _BREAK.split(re.sub(_LIST_ITEM, "•", prose) if "\n" in prose else prose)
    for text, mark in zip(pieces[::2], ["", *pieces[1::2]], strict=True):
        if not (said := words(text)):
            continue
        start, opening = _opening(said, mark, text, language)
        asks = language.length_at(phrases.REQUEST, said, start) > 0
        # "If it is missing, don't change anything" describes the code that is wanted.
        is_conditional = condition and mark.strip() in ("", ",", "，")
        condition = is_conditional or _is_condition(said, start, language)
        if not is_conditional and (ban := find_ban(said, start, mark, prose, language)):
            left, right = (_offset(text, said, at) for at in (ban.start, ban.end))
            bans[text[left:right]] = ban.covers
            if ban.start == start and len(said) - ban.end < 2:
                continue
            text = f"{text[:left]} {text[right:]}"
            said = words(text)
        kept, dropped = _without_excluded(text, said, language, follows=bool(clauses))
        excluded += [dropped] if dropped else []
        clauses += [Clause(kept.strip(), opening, asks)] if kept.strip() else []
    return clauses, "\n".join(excluded), bans


def _is_condition(said: list[str], start: int, language: Language) -> bool:
    length = language.length_at(phrases.CONDITION, said, start)
    return length > 0 and said[start + length : start + length + 1] not in _ABOUT_THE_AGENT


def _paths(text: str) -> tuple[str, ...]:
    candidates = (
        word for word in text.split() if (len(word) < 300 and not word.isalpha()) or "file" in word[-6:]
    )
    found = (path for word in candidates if "://" not in word for path in _paths_in(word[:300]))
    cleaned = (path.replace("\\", "/").lstrip("@").rstrip(".").removeprefix("./") for path in found)
    return tuple(dict.fromkeys(path for path in cleaned if len(path) > 3))[:50]


def _paths_in(word: str) -> list[str]:
    """Chinese runs into a path without a space, so it is part of one only where it touches a slash."""
    if not word.isascii() and re.search(r"[^\W -~]/|/[^\W -~]", word):
        return re.findall(r"(?<![\w./-])[\w./-]+\.[a-z][a-z0-9]*", word) or _PATH.findall(word)
    return _PATH.findall(word)


def _mode_prefix(task: str, language: Language) -> tuple[str | None, str]:
    """The mode that the very first words of *task* choose, and the task without them."""
    head, colon, rest = task.lstrip().replace("：", ":", 1).partition(":")
    if colon and len(head) < 80 and "\n" not in head and not head.startswith(tuple('>`~+#$"')):
        mentions = [word for word in head.split() if word[0] == "@"]
        said = words(" ".join(word for word in head.split() if word[0] != "@"))
        for mode in MODES:
            chosen = said and language.length_at(f"chooses {mode}", said) == len(said)
            if chosen and not re.match(_PASTED_PLAN, rest):
                return mode, " ".join([*mentions, rest.strip()])
    return None, task


def _opening(said: list[str], mark: str, text: str, language: Language) -> tuple[int, int]:
    """Where the clause proper starts, and how it is joined to the one before."""
    at, opening = 0, COMMA if mark.strip() in ("", ",", "，", "、") else SENTENCE
    if text.startswith("•"):
        opening = NEW_PART
    elif mark.strip() in ("+", "&"):
        opening = AND_THING
    while True:
        if length := language.length_at(phrases.NEW_PART, said, at):
            opening = NEW_PART
        elif length := language.length_at(phrases.AND, said, at):
            opening = max(opening, AND_THING if language.length_at(phrases.THING, said, at + length) else AND)
        elif not (length := language.length_at(phrases.OPENING, said, at)):
            break
        at += length
    return at, max(opening, REQUEST) if language.length_at(phrases.REQUEST, said, at) else opening


def _without_excluded(text: str, said: list[str], language: Language, *, follows: bool) -> tuple[str, str]:
    """The part of a clause that is wanted, and the part that is ruled out."""
    if follows and 1 < len(said) <= 3 and language.length_at(phrases.EXCLUDES_BRIEFLY, said) == 1:
        return "", text[_offset(text, said, 1) :]
    for start, end in language.spans(phrases.EXCLUDES_REST, said):
        if end < len(said) and not describes(said, start, language):
            return text[: _offset(text, said, start)], text[_offset(text, said, end) :]
    for start, end in language.spans(phrases.EXCLUDES_CLAUSE, said):
        if end == len(said) and start <= (8 if is_chinese(said[start]) else 5):
            return "", text[: _offset(text, said, start)]
    return text, ""


def _offset(text: str, said: list[str], number: int) -> int:
    """Where in *text* the word `said[number]` starts."""
    if number == len(said):
        return len(text)
    lowered, at = text.lower(), 0
    for word in said[: number + 1]:
        for character in word:
            at = lowered.find(character, at) + 1
    return max(lowered.rfind(said[number][0], 0, at - len(said[number]) + 1), 0)


def addressed(prose: str, language: Language) -> list[str]:
    """The names that *prose* speaks to: at the start or end of a clause, or after a word such as "ask"."""
    names: list[str] = []
    reach = 0  # where the last such name ended, as another may follow it
    for mention in re.finditer(_MENTION, prose) if "@" in prose else ():
        before, after = prose[reach : mention.start()], prose[mention.end() : mention.end() + 80]
        lead, rest = words(before[-80:]), words(after)
        if language.length_at(phrases.NAMES_CODE, rest):
            continue
        opens = (
            not lead or before.rstrip(" ").endswith(_CLAUSE_ENDS) or (reach and lead in (["and"], ["then"]))
        )
        called = language.ends_at(phrases.ADDRESSES, lead, len(lead))
        is_object = language.ends_at(phrases.TAKES_A_THING, lead, len(lead))
        if opens or called or rest[:1] == ["role"] or not (rest or is_object):
            names.append(mention[1])
            reach = mention.end()
    return names
