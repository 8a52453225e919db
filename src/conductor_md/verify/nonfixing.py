"""The form of a linter, formatter or test runner that reports, and changes no file."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from conductor_md.verify.packages import Folder

# These start another program, which is named later in the same command.
_WRAPPERS = re.compile(
    r"npx|bunx|pnpx|npm|pnpm|yarn|bun|uvx?|poetry|pdm|hatch|pipenv|pipx|bundle|python[\d.]*|node|go|env|cross-env"
    r"|dotenv|xargs|find|time|exec|c8|nyc|coverage|if|then|else|do|!|\{|\w+=.*"
)


class Tool(NamedTuple):
    """`writes` are the flags that make it write, and `check` the flag that takes their place.

    A tool that has `unless` writes without one of those flags.
    """

    writes: str = ""
    check: str = ""
    unless: str = ""


_FORMATTER = Tool(check="--check", unless="--check --check-only --diff -c")
_IN_PLACE = "-i --in-place"
_ANY_TOOL = Tool("--fix --autofix --fix-type --update-snapshot --update-snapshots --updateSnapshot")
_TOOLS = {
    "ruff format": _FORMATTER,
    "ruff": Tool("--fix-only --unsafe-fixes --add-noqa", "--no-fix"),
    **dict.fromkeys(("black", "isort", "cargo fmt", "rustfmt", "deno fmt", "sort-package-json"), _FORMATTER),
    "autoflake": Tool(_IN_PLACE, "--check"),
    "autopep8": Tool(_IN_PLACE, "--diff --exit-code"),
    "yapf": Tool(_IN_PLACE, "--diff"),
    "codespell": Tool("-w --write-changes"),
    "typos": Tool("-w --write-changes"),
    "pytest": Tool("--snapshot-update --force-regen --regen-all"),
    "prettier": Tool("--write -w", "--check"),
    "biome": Tool("--write --unsafe --apply --apply-unsafe"),
    "oxlint": Tool("--fix-suggestions --fix-dangerously"),
    "vue-cli-service lint": Tool(check="--no-fix", unless="--no-fix"),
    **dict.fromkeys(("jest", "react-scripts test"), Tool("-u", "--ci")),
    **dict.fromkeys(("vitest", "ava", "playwright", "bun test"), Tool("-u --update")),
    "node": Tool("--test-update-snapshots"),
    **dict.fromkeys(("gofmt", "gofumpt", "goimports"), Tool("-w", "-l")),
    "go mod tidy": Tool(check="-diff", unless="-diff"),
    "cargo clippy": Tool("--allow-dirty --allow-staged --allow-no-vcs"),
    "clang-format": Tool("-i", "--dry-run --Werror"),
    "shfmt": Tool("-w --write", "-d"),
    "terraform fmt": Tool(check="-check", unless="-check"),
    "rubocop": Tool("-a -A -x --autocorrect --autocorrect-all --auto-correct --auto-correct-all"),
}
# The command that only checks, for one that has no flag for it. Some have none.
_INSTEAD = {
    "dprint fmt": "dprint check",
    "gts fix": "gts lint",
    "go fmt": "gofmt -w",
    **dict.fromkeys(("pre-commit run", "prek run", "lint-staged", "pyupgrade", "cargo fix", "git add"), ""),
}
_VALUES = {"--fix-type": ".*", "-u": "all|changed|missing", "--update-snapshots": "all|changed|missing"}


def non_fixing(words: Sequence[str], folder: Folder) -> list[str]:
    """The *words* of one command in *folder*, changed if it would write; none if it has no such form."""
    words = list(words)
    if words[0] in ("echo", "printf"):
        return words
    name, start, end = locate(words, _INSTEAD)
    if name:
        rest = [word.removesuffix("/...") for word in words[end:]]
        return non_fixing([*words[:start], *_INSTEAD[name].split(), *rest], folder) if _INSTEAD[name] else []
    name, _, end = locate(words, _TOOLS)
    tool = _TOOLS.get(name, Tool())
    kept = words[:end] + _without(words[end:], [*tool.writes.split(), *_ANY_TOOL.writes.split()])
    writes = kept != words or bool(tool.unless and set(tool.unless.split()).isdisjoint(words[end:]))
    flags = tool.check.split() if writes else []
    if name == "ruff" and (writes or "check" in words):
        flags += ruff_flags(folder, is_unknown=any(word.startswith("--config") for word in words))
        end += words[end : end + 1] == ["check"]
    elif name == "prettier" and {"-l", "--list-different", "-c"} & set(words):
        flags = []
    elif "--write" in kept:
        return []
    kept[end:end] = [flag for flag in dict.fromkeys(flags) if flag not in kept]
    # Go's formatters list the files that differ, and succeed all the same.
    return ["test", "-z", f'"$({" ".join(kept)})"'] if writes and tool.check == "-l" else kept


def locate(words: Sequence[str], names: Collection[str]) -> tuple[str, int, int]:
    """Which of *names* a command starts, and the span of its words. A name may hold a subcommand."""
    plain = [re.sub(r"^[^=]*bin/|^@biomejs/|(?<=\w)@.*", "", word) for word in words]
    plain[0] = plain[0] if "=" in plain[0] else plain[0].rpartition("/")[2]
    found = "", 0, 0
    for start, word in enumerate(plain):
        if word in ("install", "add", "i") or (start and not _WRAPPERS.fullmatch(plain[0])):
            break
        if start and plain[start - 1] in ("--with", "--from", "--group", "--extra", "--package", "--filter"):
            continue
        skip = word == "cargo" and "".join(plain[start + 1 : start + 2]).startswith("+")  # a toolchain
        for size in (3, 2, 1):
            rest = plain[start + 1 + skip : start + size + skip]
            if (name := " ".join([word, *rest])) in names:
                found = name, start, start + 1 + skip + len(rest)
                if not _WRAPPERS.fullmatch(name):
                    return found
                break
    return found


def ruff_config(folder: Folder) -> dict[str, object] | None:
    """The folder's own settings for ruff."""
    places = ((".ruff.toml",), ("ruff.toml",), ("pyproject.toml", "tool", "ruff"))
    found = (folder.value(*place) for place in places if folder.has(place[0]))
    return next((config for config in found if isinstance(config, dict)), None)


def ruff_flags(folder: Folder, *, is_unknown: bool = False) -> list[str]:
    """What keeps `ruff check` from fixing where its settings say to, or may in a file that they extend."""
    config = next((own for own in map(ruff_config, folder.upwards()) if own is not None), {})
    if is_unknown or config.get("fix-only") or config.get("extend"):
        return ["--no-fix", "--no-fix-only"]
    return ["--no-fix"] if config.get("fix") else []


def _without(words: list[str], flags: list[str]) -> list[str]:
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if word.partition("=")[0] not in flags or word.endswith("=false")
        if not (before in flags and before in _VALUES and re.fullmatch(_VALUES[before], word))
    ]
