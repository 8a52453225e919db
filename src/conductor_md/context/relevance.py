"""How much short texts bear on a task."""

import math
from collections import Counter
from collections.abc import Collection, Sequence

from conductor_md.project.words import terms

MAX_TASK_CHARS = 4000
# Words that say what kind of work a task is, and nothing of its subject.
_GENERIC = (
    "add all after before bug change code create don error file fix get how implement issue make "
    "more new need no not now only out set up update use want what when where why work write "
    "修复 添加 修改 问题 实现 一个 一下"
)


def subject(task: str) -> set[str]:
    """The terms that say what *task* is about."""
    return {term for term in terms(task[:MAX_TASK_CHARS]) if len(term) > 1} - set(terms(_GENERIC))


def relevance(wanted: set[str], texts: Sequence[Collection[str]]) -> list[float]:
    """For each text, given as terms: 1 for each term that it alone shares, down to 0.5 for a common one."""
    shared = [sorted(wanted.intersection(text)) for text in texts]
    counts = Counter(term for found in shared for term in found)
    return [sum(1 - math.log(counts[term], len(texts) + 2) / 2 for term in found) for found in shared]
