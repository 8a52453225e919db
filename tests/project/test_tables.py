from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conductor_md.project.errors import FileError
from conductor_md.project.markdown import parse_document
from conductor_md.project.paths import inside, matches
from conductor_md.project.tables import append_row, read_rows

HEAD = "| Keywords | Role |\n|---|---|\n"


def sections(text):
    return parse_document(text, Path("t.md")).sections


def rows(text):
    return [(r.text("keywords"), r.text("role")) for r in read_rows(sections(text), ["role"], ["keywords"])]


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "| sql | dba |",
        HEAD + "| sql | dba",
        HEAD + "| | |\n\n| sql | `dba` | |",
        HEAD.replace("\n", "\r\n") + "| sql | dba |\r\n",
        "Keywords | Role\n:-- | --:\nsql | dba",
        "| **ROLE** | Keyword |\n|-|-|\n| dba | sql |",
        "| Keywords | Role |\n| sql | dba |",
        "｜Keywords｜Role｜\n｜---｜---｜\n｜sql｜dba｜",
        "# Title\n\nProse.\n\n" + HEAD + "| sql | dba |\n<!-- | old | row | -->\n```\n| a | b |\n```",
    ],
)
def test_a_table_means_the_same_however_it_was_typed(text):
    assert rows(text) == [("sql", "dba")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("| Keywrods | Role |\n|---|---|", ":1: unknown column 'keywrods'; did you mean 'keywords'"),
        (HEAD + "| a | b |\n\n| Keywrods | Role |\n|---|---|\n| c | d |", ":5: unknown column"),
        ("| Keywords |\n|---|", ":1: the table has no column 'role'"),
        ("| Role | Role |\n|---|---|", ":1: the column 'role' appears twice"),
        (HEAD + "| a | b | c |", ":3: this row has more cells"),
        ("| sql | dba |", ":1: this row has no header"),
    ],
)
def test_a_row_is_never_dropped_or_misread_in_silence(text, message):
    with pytest.raises(FileError, match=message):
        rows(text)


cells = st.text("ab |*,:中", max_size=8).map(lambda text: " ".join(f"x{text}".split()))


@given(st.lists(st.tuples(cells, cells), max_size=5), st.sampled_from(["", HEAD, HEAD + "\nProse.\n"]))
def test_appended_rows_read_back_in_order(added, text):
    for keywords, role in added:
        text = append_row(text, sections(text), ["keywords", "role"], {"keywords": keywords, "role": role})
    assert rows(text) == added


@pytest.mark.parametrize(
    ("glob", "fitting", "other"),
    [
        ("*.py", "src/deep/A.PY", "a.pyc"),
        ("src/*.py", "./src/a.py", "src/deep/a.py"),
        ("src/**/*.py", "src/a.py", "lib/src/a.py"),
        ("/docs", "docs/a.md", "web/docs/a.md"),
        ("docs/", "web/docs/a.md", "docsite/a.md"),
        ("*.{js,ts}", "a.ts", "a.tsx"),
        ("src\\api\\*", "src\\api\\a.py", "src/a.py"),
        ("app/[id]/*", "app/[id]/page.tsx", "app/i/page.tsx"),
    ],
)
def test_globs_read_as_in_gitignore(glob, fitting, other):
    assert matches(fitting, [glob])
    assert not matches(other, [glob])


@given(st.lists(st.text("ab+", min_size=1, max_size=3), min_size=1, max_size=3), st.text("ab+*?", max_size=4))
def test_a_glob_without_a_slash_fits_any_part_of_a_path(parts, glob):
    glob = glob.replace("**", "*a")
    assert matches("/".join(parts), [glob]) == any(fnmatchcase(part, glob) for part in parts)


def test_a_path_is_inside_only_once_links_are_resolved(repo, tmp_path):
    (repo.root / "out").symlink_to(tmp_path)
    assert inside(repo.root, "a/../b.md") == "b.md"
    assert [inside(repo.root, path) for path in ("../x", "out/x", f"{repo.root}-2/x")] == [None] * 3
