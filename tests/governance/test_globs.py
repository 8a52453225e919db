"""`matches` rules a glob out by its plain text before it compiles it. That must never change the answer."""

import random

from conductor_md.project.paths import _pattern, matches

#: Each part of a glob, with texts that it stands for.
PARTS = {
    "src": ["src", "SRC"],
    "A": ["a", "A"],
    ".py": [".py", ".PY"],
    "É文": ["é文"],
    "[id]": ["[id]"],
    ",": [","],
    ".": ["."],
    "/": ["/"],
    "\\": ["/"],
    "./": ["", "./"],
    "?": ["x"],
    "*": ["", "xy"],
    "**": ["", "x/y"],
    "**/": ["", "x/y/"],
    "{js,TSX}": ["js", "tsx"],
    "{,.min}": ["", ".min"],
    "{lib/a,*.md}": ["lib/a", "x.md"],
    "{one}": ["one"],
}


def test_the_shortcut_agrees_with_the_compiled_pattern_alone():
    chance, answers = random.Random(0), []
    for _ in range(2000):
        parts = chance.choices(list(PARTS), k=chance.randint(1, 5))
        glob, texts = "".join(parts), [chance.choice(PARTS[part]) for part in parts]
        fitting = "".join(texts)
        del texts[chance.randrange(len(texts))]
        for path in (fitting, f"top/{fitting}", f"{fitting}/below", "".join(texts)):
            answers.append(bool(_pattern(glob).match(path.removeprefix("./"))))
            assert matches(path, [glob]) == answers[-1], (path, glob)
    assert 0.25 < sum(answers) / len(answers) < 0.75


def test_letter_case_beyond_ascii_does_not_get_round_a_glob():
    assert matches("ΟΔΟΣΑ.md", ["ΟΔΟΣ*"])
    assert matches(".claude/ſettings.json", [".claude/settings.json"])
