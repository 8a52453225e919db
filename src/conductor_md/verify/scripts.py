"""Following a package.json script or a make target through all that it calls, without running it.

One that changes no file stays as it is. Any other is written out, with each tool in its non-fixing form and
without what a package checks for itself.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from conductor_md.verify.makefile import UNKNOWN, makefile
from conductor_md.verify.nonfixing import locate, non_fixing
from conductor_md.verify.packages import Folder

MAX_CALLS = 20
MAX_CHARS = 1_000
_WORD = r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|\$\([^()]*\)|[<>]&|[^\s&|;()'"\\])+"""
_COMMAND = re.compile(rf"{_WORD}(?:[ \t]+{_WORD})*")
_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_FOR_PACKAGES = ("turbo", "nx", "lerna", "wsrun")
_FOR_SCRIPTS = ("run-s", "run-p", "npm-run-all", "npm-run-all2")
_IN_PACKAGES = {"-r", "--recursive", "--filter", "-F", "-ws", "--ws", "--workspace", "--workspaces"}
_IN_FOLDER = ("-C", "--directory", "--prefix", "--dir", "--cwd")
_SHELL = "cd|echo|printf|true|exit|set|test|for|while|case|esac|if|then|else|elif|fi|do|done|[][{}!]"
_NOT_FROM_NPM = re.compile(
    rf"{_SHELL}|npx|bunx?|p?npm|yarn|node|make|(ba)?sh|rm|git|find|uv|python3?|go|cargo|.*/.*"
)
_CHECKS = re.compile(
    r"lint|test|check|tsc|jest|mocha|prettier|biome|ruff|mypy|pyright|flake8|clippy|rubocop|fmt|--diff|\b(ava|xo|vet)\b"
)
_FAMILIES = {"types": "type|tsc|mypy", "lint": "lint", "tests": "test"}
_GONE = "\x00"


class Form(NamedTuple):
    """Shell text that does what a script does. Unless it has `changed`, the script itself will do."""

    text: str
    changed: bool = True


def scripts_of(folder: Folder) -> dict[str, str]:
    found = folder.value("package.json", "scripts")
    return {k: v for k, v in found.items() if isinstance(v, str)} if isinstance(found, dict) else {}


def manager(folder: Folder) -> str:
    """The package manager of the nearest folder that shows one."""
    signs = {
        "pnpm": ("pnpm-lock.yaml", "pnpm-workspace.yaml"),
        "yarn": ("yarn.lock",),
        "bun": ("bun.lock", "bun.lockb"),
        "npm": ("package-lock.json",),
    }
    for above in folder.upwards():
        named = str(above.value("package.json", "packageManager")).partition("@")[0]
        if found := named if named in signs else next((m for m in signs if above.has(*signs[m])), None):
            return found
    return "npm"


def installed(folder: Folder, program: str) -> str:
    """How to start a program from node_modules. Only the root's are on a check's PATH."""
    tool = manager(folder)
    if _NOT_FROM_NPM.fullmatch(program) or not (folder.name or tool == "yarn"):
        return program
    if tool == "npm" or (tool != "pnpm" and program in scripts_of(folder)):
        return f"npx --no-install {program}"
    return f"{tool} {'exec' if tool == 'pnpm' else 'run'} {program}"


def in_folder(name: str, command: str) -> str:
    quoted = f'"{name}"' if " " in name else name
    return command if name in ("", ".") else f"cd {quoted} && {_grouped(command, r'[|][|]|;')}"


class Follower:
    """Follows the scripts behind one *check*. *covered* says whether a package has its own row for one."""

    def __init__(self, check: str, covered: Callable[[Folder, str], bool]) -> None:
        self._check, self._covered = check, covered
        self._calls: dict[tuple[object, ...], Form] = {}
        self._depth = 0
        self._has_dropped = False

    def command(self, text: str, folder: Folder) -> str:
        """*text*, or what to run in its place; empty if nothing of the check is left."""
        form = self._shell(text, folder, is_npm=False)
        if not form.changed:
            return text
        left = (found for found in _COMMAND.findall(form.text) if not re.match("(cd|echo) ", found))
        is_check = not self._has_dropped or any(map(_CHECKS.search, left))
        return form.text if is_check and not re.search(rf"[{_GONE}{UNKNOWN}`\n]|\$npm_", form.text) else ""

    def _shell(self, text: str, folder: Folder, *, is_npm: bool) -> Form:
        here, changed = folder, False

        def replace(found: re.Match[str]) -> str:
            nonlocal here, changed
            words = re.findall(_WORD, found[0])
            if words[0] == "cd" and words[1:]:
                here = here.at(_bare(words[1]))
                return found[0]
            is_covered = here is not folder and self._covered(here, self._check)
            form = self._gone() if is_covered else self._one(words, here, is_npm=is_npm)
            changed |= form.changed
            return form.text if found[0] == text.strip() else _grouped(form.text, r"[|][|]|;|^cd ")

        result = _COMMAND.sub(replace, text).strip()
        for needless in (rf"\(cd [^&|;]+&& {_GONE}\)", rf"^cd [^&|;]+&& {_GONE}$"):
            result = re.sub(needless, _GONE, result)
        result = re.sub(rf"\s*(&&|;)\s*{_GONE}(?=\s*(&&|;|\)|$))", "", result)
        result = re.sub(rf"^{_GONE}\s*(&&|;)\s*", "", result)
        return Form(result if len(result) <= MAX_CHARS else UNKNOWN, changed)

    def _one(self, words: list[str], folder: Folder, *, is_npm: bool) -> Form:
        start, forms = self._called(words, folder, is_npm=is_npm)
        if any(form.changed for form in forms):
            text = _joined(forms).text
            settings = [word for word in words[:start] if re.match(r"\w+=", word)]
            return Form(text if text[0] in f"({_GONE}" else " ".join([*settings, text]))
        # A runner may pass a flag on to scripts that are harmless without it.
        kept = [w for w in words if w not in ("--fix", "--write")] if forms else non_fixing(words, folder)
        if not kept:
            return self._gone()
        if self._check == "types" and _emits(kept, folder):
            kept.append("--noEmit")
        changed = kept != words
        at = next((at for at, word in enumerate(kept) if not re.match(r"\w+=", word)), None)
        if is_npm and at is not None:
            kept[at] = installed(folder, kept[at])
        return Form(" ".join(kept), changed)

    def _called(self, words: list[str], folder: Folder, *, is_npm: bool) -> tuple[int, list[Form]]:
        """Where in *words* other scripts are started, and their forms."""
        bare = [_bare(word) for word in words]
        runners = (*_MANAGERS, *_FOR_PACKAGES, *_FOR_SCRIPTS, "make", "concurrently", "sh", "bash")
        name, start, end = locate(bare, runners)
        rest = bare[end:]
        if name == "make":
            return start, self._make(rest, folder)
        if name == "concurrently" or (name in ("sh", "bash") and "-c" in rest):
            forms = []
            for text in rest:
                if short := re.fullmatch(r"(?:p?npm|yarn|bun):(.+)", text):
                    forms += self._matching(folder, short[1])
                elif " " in text:
                    forms.append(self._shell(text, folder, is_npm=is_npm))
            return start, forms
        if name in _FOR_SCRIPTS:
            return start, [form for text in rest for form in self._matching(folder, text)]
        if name in _MANAGERS or name in _FOR_PACKAGES:
            return start, self._managed(name, words[end:], folder)
        file = next((word for word in (rest if name else bare[:1]) if word[:1] != "-"), "")
        if (name or "/" in file) and (
            name or file.endswith(".sh") or re.match(r"#!.*sh\b", folder.text(file))
        ):
            return start, [
                self._once(("file", folder, file), lambda: self._file(folder, file, is_npm=is_npm))
            ]
        return start, []

    def _managed(self, tool: str, words: list[str], folder: Folder) -> list[Form]:
        """The scripts that a package manager or a monorepo's runner starts."""
        there, words = _moved(words, folder)
        own = words[: words.index("--")] if "--" in words else words
        parts = [part for word in own for part in re.split("[=,]", _bare(word))]
        marks = _IN_PACKAGES | ({"-w"} if tool == "npm" else {"workspace", "workspaces"})
        if tool in _FOR_PACKAGES or marks.intersection(parts):
            packages = folder.top.below
            chosen = [
                p
                for p in packages
                if {p.name, f"./{p.name}", str(p.value("package.json", "name"))} & {*parts}
            ]
            extra = " ".join(words[len(own) + 1 :])
            calls = [(p, name, extra) for p in chosen or packages for name in parts if name in scripts_of(p)]
        else:
            named = (
                at for at, word in enumerate(own) if word[0] != "-" and word not in ("run", "run-script")
            )
            if (at := next(named, None)) is None or (tool == "bun" and own[0] == "test"):
                return []
            extra, name = " ".join(word for word in words[at + 1 :] if word != "--"), _bare(own[at])
            # pnpm takes a regular expression, which is nearly always a prefix.
            glob = f"{name.strip('/^$').removesuffix('.*')}*" if name[:1] == name[-1:] == "/" else name
            calls = [(there, each, extra) for each in scripts_of(there) if fnmatchcase(each, glob)]
        return [self._from(folder, p, name, self._script, extra) for p, name, extra in calls]

    def _matching(self, folder: Folder, call: str) -> list[Form]:
        """The scripts that a call such as `lint:* -- --fix` names."""
        glob, _, extra = call.replace(" -- ", " ").partition(" ")
        return [self._script(folder, name, extra) for name in scripts_of(folder) if fnmatchcase(name, glob)]

    def _script(self, folder: Folder, name: str, extra: str) -> Form:
        def follow() -> Form:
            scripts = scripts_of(folder)
            texts = (
                scripts.get(f"pre{name}"),
                f"{scripts[name]} {extra}".strip(),
                scripts.get(f"post{name}"),
            )
            return _joined(self._shell(text, folder, is_npm=True) for text in texts if text)

        form = self._once(("script", folder, name, extra), follow)
        tool = manager(folder)
        passed = f"{' --' if tool == 'npm' else ''} {extra}" if extra else ""
        return form if form.changed else Form(f"{tool} run {name}{passed}", changed=False)

    def _make(self, words: list[str], folder: Folder) -> list[Form]:
        there, words = _moved(words, folder)
        settings = " ".join(word for word in words if re.fullmatch(r"\w+=\S*", word))
        places = folder.below if re.search(f"[${UNKNOWN}]", there.name) else [there]  # a loop over packages
        calls = [(place, name) for place in places for name in words if name in makefile(place).targets]
        return [self._from(folder, place, name, self._target, settings) for place, name in calls]

    def _target(self, folder: Folder, name: str, settings: str) -> Form:
        def follow() -> Form:
            file = makefile(folder)
            needs = [self._target(folder, n, settings) for n in file.targets[name].needs if n in file.targets]
            given = dict(setting.split("=", 1) for setting in settings.split())
            return _joined([*needs, *self._lines(file.recipe(name, given), folder, is_npm=False)])

        form = self._once(("target", folder, name, settings), follow)
        return form if form.changed else Form(f"make {name} {settings}".strip(), changed=False)

    def _file(self, folder: Folder, name: str, *, is_npm: bool) -> Form:
        """Of a shell script, the lines that can stand alone."""
        lines = re.sub(r"(?m)(^|\s)#.*|\\\n|\s\"?\$[@*]\"?", " ", folder.text(name)).split("\n")
        marked = (
            f"{line} {UNKNOWN}" if re.search(rf"\$|^\s|^({_SHELL})(\s|$)|\(\)", line) else line
            for line in lines
            if line.strip()
        )
        return _joined(self._lines(marked, folder, is_npm=is_npm))

    def _lines(self, lines: Iterable[str], folder: Folder, *, is_npm: bool) -> Iterable[Form]:
        for line in lines:
            form = self._shell(line, folder, is_npm=is_npm)
            if re.search(f"[{_GONE}{UNKNOWN}]", form.text) or re.fullmatch("(echo|printf) [^&|;]*", line):
                form = self._gone() if form.changed else Form(_GONE, False)
            yield form

    def _from(
        self, folder: Folder, there: Folder, name: str, follow: Callable[[Folder, str, str], Form], extra: str
    ) -> Form:
        """A script or target of *there*, as it is started from *folder*."""
        check = next((check for check, words in _FAMILIES.items() if re.search(words, name)), "")
        if there is not folder and self._covered(there, check):
            return self._gone()
        form = follow(there, name, extra)
        return form if form.text == _GONE else form._replace(text=in_folder(folder.path_to(there), form.text))

    def _once(self, call: tuple[object, ...], follow: Callable[[], Form]) -> Form:
        if call not in self._calls:
            self._calls[call] = Form(UNKNOWN, changed=False)  # for a script that calls itself
            self._depth += 1
            self._calls[call] = follow() if self._depth < MAX_CALLS else Form(UNKNOWN)
            self._depth -= 1
        return self._calls[call]

    def _gone(self) -> Form:
        self._has_dropped = True
        return Form(_GONE)


def _joined(forms: Iterable[Form]) -> Form:
    forms = list(forms)
    texts = list(dict.fromkeys(form.text for form in forms if form.text not in ("", _GONE)))
    grouped = texts if len(texts) == 1 else [_grouped(text, r"[|][|]|;|(^|&& )cd ") for text in texts]
    return Form(" && ".join(grouped) or _GONE, any(form.changed for form in forms))


def _grouped(text: str, pattern: str) -> str:
    return f"({text})" if re.search(pattern, text) else text


def _bare(word: str) -> str:
    return word[1:-1] if word[1:] and word[0] == word[-1] in "'\"" else word


def _moved(words: Sequence[str], folder: Folder) -> tuple[Folder, list[str]]:
    """The folder that an option such as `-C` names, and the other words."""
    for at, word in enumerate(words):
        option, joined, value = word.partition("=")
        if option in _IN_FOLDER and (joined or words[at + 1 :]):
            return folder.at(_bare(value if joined else words[at + 1])), [
                *words[:at],
                *words[at + (1 if joined else 2) :],
            ]
    return folder, list(words)


def _emits(words: list[str], folder: Folder) -> bool:
    """Whether this is TypeScript's compiler, writing its output."""
    if not locate(words, ("tsc", "vue-tsc"))[0] or {"-b", "--build", "--noemit"} & {w.lower() for w in words}:
        return False
    return not re.search(r'"(noEmit|composite)"\s*:\s*true', folder.text("tsconfig.json"))
