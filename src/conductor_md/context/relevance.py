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
    """For each text, given as terms: 1 for a shared term that no other text has, less for a common one."""
    shared = [wanted.intersection(text) for text in texts]
    counts = Counter(term for found in shared for term in found)
    top = math.log(len(texts) + 2)
    return [
        sum(math.log((len(texts) + 2) / counts[term]) / top for term in sorted(found)) for found in shared
    ]
