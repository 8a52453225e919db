from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conductor_md.project.errors import FileError
from conductor_md.project.markdown import parse_blocks, parse_document, read_document, split_list

ROLE = "---\nname: Scribe\ndescription: Writes notes\ntools: [Read, Grep]\n---\n\n# Method\n\nBe brief.\n"
SAVED_AS = {
    "a byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no-break spaces": lambda text: text.replace(": ", ":\xa0"),
    "a closed heading": lambda text: text.replace("# Method", "#  Method" + " " * 100_000 + "##"),
    "no last newline": str.rstrip,
    "blank lines on top": lambda text: "\n\n" + text,
    "capital keys": lambda text: text.replace("name:", "Name:").replace("tools:", "TOOLS:"),
    "control bytes": lambda text: text.replace("brief", "br\x04ief").replace("notes", "no\x1btes"),
}


def meta(frontmatter):
    return parse_document(f"---\n{frontmatter}\n---\nBody\n", Path("role.md")).meta


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_means_the_same_however_it_was_saved(tmp_path, save):
    (path := tmp_path / "role.md").write_bytes(save(ROLE).encode())
    document = read_document(path)
    assert document.meta == {"name": "Scribe", "description": "Writes notes", "tools": ["Read", "Grep"]}
    assert [(s.title, s.blocks[0].text) for s in document.sections] == [("Method", "Be brief.")]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("name: no", "no"),
        ("name: 1.10", "1.10"),
        ("description: Fix issue #12", "Fix issue #12"),
        ("description: Use when: it breaks", "Use when: it breaks"),
        ("description: Use when: it\n  breaks", "Use when: it breaks"),
        ("description: First.\n\n  Second.", "First. Second."),
        ('description: "Quoted" start', '"Quoted" start'),
        ("description: 'it''s quoted' # note", "it's quoted"),
        ("description: >50% faster", ">50% faster"),
        ("description: >-\n  folded\n  text", "folded text"),
        ("description: *bold* claims", "*bold* claims"),
        ("content: text", "text"),
        ("vibe: Calm: always", "Calm: always"),
        ("color: blue # note", "blue"),
        ("tools: []", []),
    ],
)
def test_frontmatter_keeps_the_text_that_was_typed(written, value):
    assert list(meta(written).values()) == [value]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("---\nname: a\n\nBody\n", 1, "never closed"),
        ("---\nname: a\nName: b\n---\n", 3, "also set on line 2"),
        ("---\nname: a\ntools: [Read\n---\n", 3, "not valid YAML"),
        ("---\n- a\n---\n", 2, "no keys"),
        ("---\na: &a [x, x]\nb: [*a, *a]\n---\n", 3, "aliases"),
        ("---\na: " + "[" * 20 + "]" * 20 + "\n---\n", 2, "nested too deeply"),
        ("---\na: " + "x" * 70_000 + "\n---\n", 1, "too long"),
        ("\0\1" * 100, 1, "binary"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_frontmatter_is_an_error_with_its_line_and_a_remedy(text, line, cause):
    with pytest.raises(FileError, match=cause) as caught:
        parse_document(text, Path("role.md"))
    assert caught.value.problem.line == line
    assert caught.value.problem.remedy


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_refused_rather_than_misread(tmp_path, encoding):
    (path := tmp_path / "role.md").write_bytes(ROLE.replace("brief", "très bref").encode(encoding))
    with pytest.raises(FileError, match="save it as UTF-8"):
        read_document(path)


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(FileError, match=r"x\.md:2: format 2 .* upgrade"):
        parse_document("---\nformat: 2\n---\n", Path("x.md")).check_format()


def test_fences_and_comments_hide_headings_and_fields():
    text = "## Real\n\n- Role: a\n\n```sh\n# no heading\nRole: b\n```\n<!--\n## Hidden\nRole: c\n-->\n"
    [section] = parse_document(text, Path("x.md")).sections
    assert (section.title, section.fields(["role"])) == ("Real", {"role": ("a", 3)})


def test_lists_take_any_comma_and_keep_braces_and_backticks_whole():
    assert split_list("a， b; `c, d`、*.{js,ts},") == ("a", "b", "c, d", "*.{js,ts}")


PIECES = ["", "  ", "text", "# A", "## B", "```", "```py", "````", "~~~", "    ```", "<!--", "-->", "- item"]
bodies = st.lists(st.sampled_from(PIECES), max_size=25).map("\n".join)


@given(bodies)
def test_blocks_know_their_lines_and_lose_no_text(body):
    blocks, lines = parse_blocks(body), body.split("\n")
    for block in blocks:
        assert block.text.strip().split("\n")[0].strip() in "\n".join(lines[block.line - 1 :][:2])
    assert sum(block.text.count("text") for block in blocks) == body.count("text")


@given(bodies)
def test_no_fence_runs_on_into_what_follows_it(body):
    for block in parse_blocks(body):
        if block.kind == "fence":
            assert [b.kind for b in parse_blocks(f"{block.text}\n# Next")] == ["fence", "heading"]


@given(st.text("ab:#-'\"[]{}&*!|> \t\n\\é", max_size=40))
def test_any_frontmatter_gives_text_values_or_a_file_error(source):
    try:
        values = meta(f"name: {source}").values()
    except FileError as error:
        assert error.problem.line >= 1
    else:
        assert all(isinstance(value, str | list | dict) for value in values)
