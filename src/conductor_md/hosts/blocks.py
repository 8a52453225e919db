"""A marked block in a text file of the user's. Its seal tells whether anyone has edited it."""

import re
import zlib

MARKDOWN = "<!-- {} -->"
YAML = "# {}"
TOP_BEYOND_BYTES = 24_000  # Codex reads only the first 32 KiB
_FRONT = re.compile(r"\ufeff?(?:---\r?\n.*?\n---\r?\n)?", re.S)


class DamagedBlockError(ValueError):
    """Only one of the two marks is left, so the block's extent is unknown."""


def seal(body: str) -> str:
    return f"{zlib.crc32(body.replace(chr(13), '').strip().encode(errors='replace')):08x}"


def with_block(text: str, body: str, comment: str = MARKDOWN) -> str:
    """*text* with the block added, or brought up to date if it is as a release wrote it."""
    newline = "\r\n" if "\r\n" in text else "\n"
    marks = comment.format(f"conductor:begin {seal(body)}"), comment.format("conductor:end")
    block = f"{marks[0]}\n{body.strip()}\n{marks[1]}".replace("\n", newline)
    if found := _find(text, comment):
        is_old = found["seal"] == seal(found["body"]) != seal(body)
        return text[: found.start()] + block + text[found.end() :] if is_old else text
    if len(text.encode(errors="replace")) > TOP_BEYOND_BYTES and (front := _FRONT.match(text)):
        return front[0] + block + newline * 2 + text[front.end() :]
    if not text:
        return block + newline
    return text + (newline + block + newline if text.endswith("\n") else newline * 2 + block)


def without_block(text: str, comment: str = MARKDOWN) -> str:
    """The reverse of `with_block`. Text that was added around the block stays."""
    while found := _find(text, comment):
        before, after = text[: found.start()], text[found.end() :]
        newline = "\r\n" if "\r\n" in found[0] else "\n"
        if not after:
            before = before.removesuffix(newline * 2)
        elif before.endswith("\n" + newline):
            before, after = before.removesuffix(newline), after.removeprefix(newline)
        else:
            after = after.removeprefix(newline).removeprefix(newline)
        text = before + after
    return text


def _find(text: str, comment: str) -> re.Match[str] | None:
    begin = r"(?<![^\n\ufeff])" + comment.format(r"conductor:begin(?: (?P<seal>\w+))?")
    end = r"(?<=\n)" + comment.format("conductor:end")
    found = re.search(f"{begin}(?P<body>.*?){end}", text, re.S)
    if re.search(f"{begin}|{end}", text if found is None else found["body"]):
        raise DamagedBlockError("one of the marks around Conductor's block is missing")
    return found
