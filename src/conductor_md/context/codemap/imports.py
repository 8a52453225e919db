"""Imports as keys: one file depends on another when it uses a key that the other provides.

A file's keys come from that file alone, so an edit never means reading the rest again.
A key that starts with a slash is a path from the project's root.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from conductor_md.context.codemap.syntax import Outline
from conductor_md.project.files import MAX_BYTES


class Links(NamedTuple):
    provides: set[str]
    uses: set[str]


def links(root: Path, path: str, outline: Outline) -> Links:
    resolve = _RESOLVERS[outline.language]
    provides, uses = resolve(root, PurePosixPath("/", path), outline)
    return Links(*({f"{resolve.__name__}:{key}" for key in keys} for keys in (provides, uses)))


def _python(root: Path, file: PurePosixPath, outline: Outline) -> Links:
    module = file.parent if file.stem == "__init__" else file.with_suffix("")
    # An import starts below a folder that is no package; otherwise `import json` would find any json.py.
    tops = [top for top in module.parents if not (root / str(top)[1:] / "__init__.py").exists()]
    names = {str(module), *(str(module.relative_to(top)) for top in tops)}
    # A package often hands on its modules' symbols.
    public = [name for name, _ in outline.symbols if "." not in name and name[0] != "_"]
    packages = {posixpath.dirname(name) for name in names} - {"", "/"} if file.stem != "__init__" else ()
    provides = names | {f"{package}/{name}" for package in packages for name in public}
    uses = set()
    for statement in outline.captures.get("import", []):
        source, imported = re.split(r"\bimport\b", re.sub(r"#.*|[()\\]", " ", statement), maxsplit=1)
        items = [item.split()[0].replace(".", "/") for item in imported.split(",") if item.strip()]
        source = "".join(source.split()).removeprefix("from")
        base = source.lstrip(".").replace(".", "/")
        if dots := len(source) - len(source.lstrip(".")):
            base = posixpath.normpath(file.joinpath(*[".."] * dots, base))
        uses |= {base, *(posixpath.join(base, item) for item in items)} - {""}
    return Links(provides, uses)


def _javascript(_root: Path, file: PurePosixPath, outline: Outline) -> Links:
    def module(path: str) -> str:
        return re.sub(r"(?:/index)?(?:(?:\.d)?\.[cm]?[jt]sx?)?$", "", path, count=1) or "/"

    parts = module(str(file)).split("/")
    tails = ["/".join(parts[start:]) for start in range(1, len(parts))]
    provides = {module(str(file)), *(f"@/{tail}" for tail in tails), *tails[:-1]}
    uses = set()
    for target in outline.captures.get("import", []):
        if target.startswith("."):
            target = posixpath.normpath(file.parent / target)
        uses.add(module(re.sub(r"^[~#$]/", "@/", target)))  # the usual aliases of a source folder
    return Links(provides, uses)


def _go(root: Path, file: PurePosixPath, outline: Outline) -> Links:
    provides = set()
    for top in () if file.stem.endswith("_test") else file.parents:
        manifest = root / str(top)[1:] / "go.mod"
        if manifest.is_file() and not manifest.is_symlink() and manifest.stat().st_size < MAX_BYTES:
            if name := re.search(r"^module\s+\"?([^\s\"]+)", manifest.read_text("utf-8", "replace"), re.M):
                provides.add(str(name[1] / file.parent.relative_to(top)))
            break
    return Links(provides, {target.strip('"`') for target in outline.captures.get("import", [])})


def _rust(root: Path, file: PurePosixPath, outline: Outline) -> Links:
    crate = next((top for top in file.parents if top.name == "src"), file.parent)
    module = file.parent if file.stem in ("mod", "lib", "main") else file.with_suffix("")
    provides = {
        str(module),
        str((crate.parent.name or root.name).replace("-", "_") / module.relative_to(crate)),
    }
    uses = {str(module / name) for name in outline.captures.get("module", [])}
    starts = {"crate": [crate], "self": [module], "super": [module.parent]}
    for declaration in outline.captures.get("import", []):
        for first, *rest in _use_paths(declaration):
            steps = [".." if step == "super" else step for step in rest if step != "self"]
            for start in starts.get(first) or [PurePosixPath(first), module / first]:
                target = posixpath.normpath(start.joinpath(*steps))
                # The last step is a module or an item in one.
                uses |= {target, posixpath.dirname(target)} - {"", str(module)}
    return Links(provides, uses)


def _use_paths(declaration: str) -> Iterator[list[str]]:
    """The paths in `a::{b, c::d as e}`."""
    prefixes: list[list[str]] = [[]]
    steps: list[str] = []
    for token in [*re.findall(r"\w+|[{},*]", re.sub(r"//.*|\sas\s+\w+", "", declaration)), ","]:
        if token == "{":
            prefixes.append(prefixes[-1] + steps)
        elif token not in "},":
            steps.append(token)
            continue
        elif steps:
            yield prefixes[-1] + steps
        if token == "}" and len(prefixes) > 1:
            prefixes.pop()
        steps = []


def _java(_root: Path, file: PurePosixPath, outline: Outline) -> Links:
    package = "".join(outline.captures.get("package", []))
    types = {name for name in outline.captures.get("type", []) if name[:1].isupper()}
    uses = {f"{package}.{name}" for name in types}  # a type of the same package needs no import
    for declaration in outline.captures.get("import", []):
        target = re.sub(r"^import\s+(?:static\s+)?|[\s;]", "", declaration)
        owner, _, last = target.rpartition(".")
        uses |= {owner, *(f"{owner}.{name}" for name in (types if last == "*" else [last]))}
    return Links({f"{package}.{file.stem}"}, uses)


_RESOLVERS: dict[str, Callable[[Path, PurePosixPath, Outline], Links]] = {
    "python": _python,
    "javascript": _javascript,
    "typescript": _javascript,
    "go": _go,
    "rust": _rust,
    "java": _java,
}
