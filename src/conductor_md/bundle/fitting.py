"""Fitting Markdown into a number of UTF-8 bytes, by whole sections and never inside a fence."""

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
