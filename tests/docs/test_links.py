"""Every relative link, image and anchor in the manual leads somewhere."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import mistune
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
parse = mistune.create_markdown(renderer=None, plugins=["table"])


def walk(tokens):
    for token in tokens:
        yield token
        yield from walk(token.get("children", ()))


def tokens_of(page, *types):
    return [token for token in walk(parse(page.read_text(encoding="utf-8"))) if token["type"] in types]


def anchors_of(page):
    """The ids that GitHub gives to the headings."""
    seen = Counter()
    for heading in tokens_of(page, "heading"):
        title = "".join(token.get("raw", "") for token in walk(heading["children"]))
        slug = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1


def links_of(page):
    """Each relative link as written, with the file and the anchor that it names."""
    for token in tokens_of(page, "link", "image"):
        url = urlsplit(written := token["attrs"]["url"])
        if not (url.scheme or url.netloc):
            target = page.parent / unquote(url.path) if url.path else page
            yield written, target.resolve(), unquote(url.fragment)


def broken_links(page):
    return [
        written
        for written, target, anchor in links_of(page)
        if not target.exists() or (anchor and not (target.suffix == ".md" and anchor in anchors_of(target)))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_resolve(page):
    assert broken_links(page) == []


def test_the_readme_links_to_every_page():
    linked = {target for _, target, _ in links_of(PAGES[0])}
    assert [page for page in PAGES[1:] if page.resolve() not in linked] == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `init` step\n\n## 入门\n\n[a](#the-init-step) [b](page.md#入门) [c](https://example.com)\n\n"
        "```\n# Fenced\n[d](ignored.md)\n```\n\n"
        "| Links |\n|---|\n| [e](gone.md) ![f](gone.png) [g](#fenced) |\n",
        encoding="utf-8",
    )
    assert broken_links(page) == ["gone.md", "gone.png", "#fenced"]
