"""Settings that were typed below a file's frontmatter, where nothing reads them."""

import re
from collections.abc import Collection, Iterator

from conductor_md.project.errors import Problem
from conductor_md.project.markdown import Document, canonical

_SETTING = r" {0,3}(?:[-*+|] *)?[*`]*([A-Za-z][\w -]{0,30}?)[*`]* *([:：=|])\**(.*)"
_VALUE = r"[^\s,]+(?: *, *[^\s,]+)*|\[.*\]"


def misplaced(document: Document, keys: Collection[str], names: Collection[str] = ()) -> Iterator[Problem]:
    """The lines outside fences and comments that set one of *keys*, unless the frontmatter says the same.

    A sentence after a key is prose. A value is one word, a list, or one of the known *names*.
    """
    for text, line in (cell for section in document.sections for cell in section.lines()):
        if not (found := re.match(_SETTING, text)) or (key := canonical(found[1])) not in keys:
            continue
        value = found[3].partition(" #")[0].strip(" \t|.*`\"'")
        opens_list = text.strip() == f"{key}:"
        is_value = canonical(value) in names or (found[2] != "|" and re.fullmatch(_VALUE, value))
        if opens_list or (is_value and canonical(value) != canonical(str(document.meta.get(key, "")))):
            cause = f"`{key}` is set below the frontmatter, where it has no effect"
            yield Problem(
                str(document.path), line, cause, "move it between the two lines of `---` at the top"
            )
