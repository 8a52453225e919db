"""Changes that wait for the user: a routing rule from repeated corrections, and added knowledge."""

from collections import Counter
from collections.abc import Sequence

from conductor_md.governance.policy import Rules
from conductor_md.governance.sensitivity import subject_terms
from conductor_md.project.errors import ConductorError
from conductor_md.project.files import read_text, write_atomically
from conductor_md.project.markdown import read_document
from conductor_md.project.paths import inside
from conductor_md.project.root import Project
from conductor_md.project.words import is_chinese, token_terms, tokens

MAX_KEYWORDS = 3


def shared_keywords(rules: Rules, tasks: Sequence[str]) -> list[str]:
    """The words of the last task that enough of *tasks* share to suggest a rule."""
    counts = Counter(term for task in tasks for term in subject_terms(rules, task))
    verbs = subject_terms(rules, " ".join(rules.words("changes")))
    shared = {term for term, count in counts.items() if count >= rules.limit("overrides")} - verbs
    words: list[str] = []
    for token in tokens(tasks[-1].lower()):
        terms = [term for term in token_terms(token) if term in shared and len(term) > 1]
        words += terms if is_chinese(token) or not terms else [token]
    return sorted(sorted(set(words), key=lambda word: (-len(word), word))[:MAX_KEYWORDS])


def add_knowledge(project: Project, file: str, text: str) -> None:
    """Add *text*, a heading and what goes under it, to a Markdown file under .conductor/business/."""
    path = project.home / "business" / file
    if not (inside(project.root, path) or "").startswith(".conductor/business/") or path.suffix != ".md":
        raise ConductorError(f"{file} is not a Markdown file under .conductor/business/")
    lines = read_text(path).splitlines() if path.exists() else []
    heading, _, rest = text.strip().partition("\n")
    titles = [line.strip().casefold() for line in lines]
    end, added = len(lines), text.strip()
    if rest and heading.casefold() in titles:
        start = titles.index(heading.casefold()) + 1
        sections = read_document(path).sections
        end = next((s.line - 1 for s in sections if s.level and s.line > start), end)
        added = rest.strip()
    while end and not titles[end - 1]:
        end -= 1
    gap = [""] if end and not (titles[end - 1][:2] == added[:2] == "- ") else []
    lines[end:end] = [*gap, *added.split("\n"), *([""] if any(titles[end : end + 1]) else [])]
    ending = "\r\n" if path.exists() and b"\r\n" in path.read_bytes() else "\n"
    write_atomically(path, "".join(line + ending for line in lines).encode())
