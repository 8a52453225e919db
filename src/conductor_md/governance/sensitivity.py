"""What the policy's words say of a task or a change: whether it is sensitive, a typo fix or a repeat."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from conductor_md.governance.policy import Rules
from conductor_md.project.paths import matches
from conductor_md.project.words import terms

LEAST_WORDS = 2
TYPO_LINES = 6
COMMAND_WORDS = 3
MAX_CHARS = 20_000


class Change(NamedTuple):
    """The `paths` that are written, the `lines` that differ if the host tells them, or a shell `command`."""

    paths: Sequence[str]
    lines: Sequence[str] = ()
    command: str = ""


def sensitive_subjects(rules: Rules, change: Change, task: str = "") -> tuple[str, ...]:
    """The subjects whose paths *change* writes, or of whose words it shows more than one.

    The words of the *task* add to that evidence, and never make it alone.
    """
    wordy = [path for path in change.paths if is_wordy(rules, path)]
    code = [path for path in change.paths if path not in wordy]
    # Of a command, only the program and its verbs: the rest is often a message or a search.
    programs = (part.split()[:COMMAND_WORDS] for part in re.split(r"[;&|\n]", change.command[:MAX_CHARS]))
    run = [word for words in programs for word in words if word[0] not in "\"'" and not is_wordy(rules, word)]
    text = re.sub(
        r"(?<=[a-z])(?=[A-Z])", " ", " ".join([*code, *run, *(change.lines if code else ())])[:MAX_CHARS]
    )

    def is_touched(globs: Sequence[str], words: Sequence[str]) -> bool:
        # `deploy.*` means deploy.sh, not a page that tells how to deploy.
        exact = [glob for glob in globs if not glob.endswith(".*")]
        if any(matches(path, exact if path in wordy else globs) for path in change.paths):
            return True
        if not (text and mentions(text, words)):
            return False
        shown = {word for word in words if mentions(text, [word])}
        # A task about a subject and a file or command named for it agree, if only by one word.
        if mentions(task, words) and mentions(" ".join([*code, *run]), words):
            return True
        return len(shown.union(word for word in words if mentions(task, [word]))) >= LEAST_WORDS

    return tuple(
        name
        for name, row in _subjects(rules).items()
        if is_touched(row.get("paths", ()), row.get("words", ()))
    )


def is_wordy(rules: Rules, path: str) -> bool:
    """Whether *path* is prose, a test or the like, whose words say little of what a change does."""
    return any(matches(path, row.get("paths", ())) for row in rules.tables["wordy"].values())


def spoken_subjects(rules: Rules, task: str) -> list[str]:
    """The sensitive subjects that *task* has a word of."""
    return [name for name, row in _subjects(rules).items() if mentions(task, row.get("words", ()))]


def is_typo_fix(rules: Rules, task: str) -> bool:
    """Whether *task* asks for a typo to be mended and for nothing else."""
    typo = rules.words("typo")
    if not mentions(task, typo):
        return False
    joiners = (rf"\b{re.escape(w)}\b" if w.isascii() else re.escape(w) for w in rules.words("joiners"))
    for clause in re.split("|".join([r"[,;，；。\n]|\.\s", *joiners]), task[:MAX_CHARS].lower()):
        said = [word for word in clause.split() if word.isalpha() or not word.isascii()]
        before = next((at for at, word in enumerate(said) if mentions(word, typo)), len(said))
        lead = " ".join(said[:before])
        if len(subject_terms(rules, lead)) > 1 or (
            before == len(said) and mentions(lead, rules.words("changes"))
        ):
            return False
    return True


def _subjects(rules: Rules) -> dict[str, Any]:
    return {**rules.tables["sensitive"], rules.domain: rules.tables["domain"][rules.domain]}


def mentions(text: str, words: Iterable[str]) -> bool:
    """Whether *text* has one of the policy's *words*, or its plural; `*` is any ending."""
    spaced = _spaced(text)
    return any(needle in spaced for needle in _needles(tuple(words)))


def subject_terms(rules: Rules, text: str) -> frozenset[str]:
    """The terms that say what a task is about, whichever way it is put."""
    return _subject_terms(text[:2000], tuple(rules.words("filler")))


def same_task(rules: Rules, one: str, other: str) -> bool:
    ours, theirs = subject_terms(rules, one), subject_terms(rules, other)
    if not ours or not theirs:
        return one.lower().split() == other.lower().split()
    return 200 * len(ours & theirs) >= rules.limit("same-task") * (len(ours) + len(theirs))


@lru_cache(maxsize=512)
def _subject_terms(text: str, filler: tuple[str, ...]) -> frozenset[str]:
    for word in filler:
        text = text if word.isascii() else text.replace(word, " ")
    return frozenset(terms(text)) - frozenset(terms(" ".join(filler)))


@lru_cache(maxsize=8)
def _spaced(text: str) -> str:
    """Lower-case words between single spaces, with a space too where the script changes."""
    return f" {' '.join(re.findall(r'[a-z0-9]+|[^ -~]+', text[:MAX_CHARS].lower().replace(chr(10), ' ')))} "


@lru_cache(maxsize=64)
def _needles(words: tuple[str, ...]) -> tuple[str, ...]:
    needles: list[str] = []
    for word in words:
        if not word.isascii():
            needles.append(_spaced.__wrapped__(word).strip())
        elif word.endswith("*"):
            needles.append(f" {word[:-1]}")
        else:
            needles += [f" {word} ", f" {word}s "]
    return tuple(needles)
