"""Fitting Markdown into a number of UTF-8 bytes, by whole sections and never inside a fence."""

from collections.abc import Collection, Mapping, Sequence

from conductor_md.registry.model import Part


def size(text: str) -> int:
    """Bytes, which are never fewer than characters."""
    return len(text.encode(errors="replace"))


def clip(text: str, room: int) -> str:
    """Plain *text* with its middle cut out if it is too long."""
    data = text.encode(errors="replace")
    if len(data) <= room:
        return data.decode()
    gap = "\n[… cut; the user's message has all of it …]\n"
    keep = max(room - size(gap), 3)
    return data[: keep * 2 // 3].decode(errors="ignore") + gap + data[-(keep // 3) :].decode(errors="ignore")


def nested(part: Part, below: int) -> Part:
    """*part* with its heading under a heading of level *below*."""
    return part._replace(level=part.level and min(max(part.level, 2) + below - 1, 6))


def blocks_of(text: str) -> tuple[str, ...]:
    """*text* split at blank lines that are outside fences, at any indent. An open fence is closed."""
    blocks: list[list[str]] = [[]]
    fence = ""
    for line in text.split("\n"):
        bare = line.strip()
        if not bare and not fence:
            blocks.append([])
            continue
        blocks[-1].append(line)
        if fence:
            fence = "" if bare.startswith(fence) and not bare.strip(fence[0]) else fence
        elif bare.startswith(("```", "~~~")) and "`" not in (info := bare.lstrip(bare[0])):
            fence = bare[: len(bare) - len(info)]
    blocks[-1] += [fence] if fence else []
    return tuple("\n".join(lines).rstrip() for lines in blocks if lines)


def opening(part: Part, room: int) -> Part:
    """As many of *part*'s first blocks as fit; a list or table is cut between lines."""
    blocks: list[str] = []
    room -= size(part._replace(blocks=()).text)
    for block in blocks_of("\n\n".join(part.blocks)):
        if size(block) + 2 > room:
            if "```" not in block and "~~~" not in block:
                fitting = block.encode(errors="replace")[: max(room - 2, 0)].decode(errors="ignore")
                blocks += filter(None, [fitting.rpartition("\n")[0]])
            break
        blocks.append(block)
        room -= size(block) + 2
    return part._replace(blocks=tuple(blocks))


def choose(
    parts: Sequence[Part], terms: Collection[str], usual: Mapping[str, float], room: int
) -> tuple[list[Part], list[str]]:
    """The sections that bear most on a task with these *terms*, in order, and the titles of the others.

    *usual* is what a section is worth whatever the task, by the first of its words that is in the heading.
    """
    sizes = [size(part.text) + 2 for part in parts]
    if sum(sizes) <= room:
        return list(parts), []
    parents = _parents(parts)
    texts = [part.text.lower() for part in parts]
    spread = {term: sum(term in text for text in texts) for term in terms}

    def worth(n: int) -> float:
        titles = " ".join(parts[at].title for at in (n, *parents[n]) if parts[at].level > 1).lower()
        base = next((value for word, value in usual.items() if word in titles), 1.0)
        bearing = sum((1 + (term in titles)) / spread[term] ** 0.5 for term in terms if term in texts[n])
        return (base + 2 * bearing + (10 if n == 0 else 0)) / (sizes[n] + 1500)

    kept: dict[int, Part] = {}
    order = sorted((n for n, part in enumerate(parts) if part.blocks), key=lambda n: -worth(n))
    for n in order:
        headings = {at: parts[at]._replace(blocks=()) for at in parents[n] if at not in kept}
        cost = sizes[n] + sum(size(heading.text) + 2 for heading in headings.values())
        cost -= size(kept[n].text) + 2 if n in kept else 0
        if cost <= room:
            kept |= {**headings, n: parts[n]}
            room -= cost
    left_out = [n for n in order if kept.get(n) is not parts[n]]
    # A section too long to fit whole still gives its opening, when there is real room for it.
    if left_out and room > 600 and (start := opening(parts[left_out[0]], room - 2)).blocks:
        kept[left_out[0]] = start
    return [kept[n] for n in sorted(kept)], [parts[n].title or "the opening" for n in sorted(left_out)]


def _parents(parts: Sequence[Part]) -> list[list[int]]:
    parents: list[list[int]] = []
    above: list[int] = []
    for n, part in enumerate(parts):
        above = [at for at in above if parts[at].level < part.level]
        parents.append(above)
        above = [*above, n] if part.level else above
    return parents
