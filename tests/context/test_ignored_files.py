"""Without git, the code map reads .gitignore itself. Git is the judge of how."""

import pytest

from conductor_md.context.codemap.files import Kinds, walk

FILES = [
    *("a.py", "a.log", "keep.log", "out", "#a.py", "!a.py", "[a.py", "a b.py"),
    *("build/a.py", "build/keep.py", "build/sub/a.py", "doc/a.py", "doc/x/y/a.py"),
    *("src/a.py", "src/a.log", "src/keep.log", "src/out/a.py", "src/build/a.py"),
    *("src/deep/a.py", "src/deep/a.log", "src/doc/a.py"),
]
CASES = {
    "a name at any depth": {"": "*.log\nbuild\n"},
    "negation": {"": "*.log\n!keep.log\n"},
    "the last line wins": {"": "!keep.log\n*.log\n"},
    "no way back into an ignored folder": {"": "build/\n!build/keep.py\n", "build/": "!a.py\n"},
    "a way back into an emptied folder": {"": "build/*\n!build/keep.py\n"},
    "a folder that is let back in": {"": "*.log\n!src/\n"},
    "only one kind of file": {"": "*\n!*/\n!*.py\n"},
    "anchored by a leading slash": {"": "/a.py\n/build\n"},
    "anchored by an inner slash": {"": "doc/a.py\nsrc/*.log\n"},
    "two stars": {"": "doc/**/a.py\n**/deep\n"},
    "folders only": {"": "out/\n"},
    "subfolders only": {"": "build/*/\n"},
    "nested, for its own folder": {"src/": "a.py\n"},
    "nested and anchored": {"src/": "/a.py\ndeep/*.log\n"},
    "the deepest file wins": {"": "*.log\n", "src/": "!*.log\n", "src/deep/": "a.log\n"},
    "CRLF": {"": "*.log\r\n!keep.log\r\nbuild/\r\n"},
    "a byte-order mark and no last line end": {"": "\ufeff*.log\nbuild/"},
    "comments and spaces": {"": "#a.py\n\n*.log  \n a.py\na b.py\n"},
    "a backward range": {"": "[z-b].py\n*.log\n"},
    "a lone mark": {"": "*.log\n!\n/\n"},
}


@pytest.mark.parametrize("ignores", CASES.values(), ids=CASES)
def test_the_files_found_without_git_are_those_that_git_lists(repo, ignores):
    for name in FILES:
        repo.write(name, "")
    for folder, text in ignores.items():
        repo.write(f"{folder}.gitignore", text)
    listed = repo.git("ls-files", "-co", "--exclude-standard").splitlines()
    assert set(FILES) - set(listed)
    assert sorted(walk(repo.root, Kinds([], None))) == sorted(listed)
