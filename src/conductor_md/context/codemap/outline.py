"""A source file's symbols and imports, by tree-sitter.

Imports become keys: one file depends on another when it uses a key that the other provides.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tree_sitter import Language, Node, Parser, Query, QueryCursor

from conductor_md.project.files import MAX_BYTES


class Symbol(NamedTuple):
    """`name` includes the enclosing type, as in `Invoice.total`."""

    name: str
    line: int


class Outline(NamedTuple):
    """`captures` has the text of the language's other captures, such as "import"."""

    language: str
    symbols: list[Symbol]
    captures: dict[str, list[str]]


_PYTHON = """
(class_definition name: (_) @name) @scope
(function_definition name: (_) @name) @scope
(module (expression_statement (assignment left: (identifier) @name)))
[(import_statement) (import_from_statement)] @import
"""
_JAVASCRIPT = """
(class_declaration name: (_) @name) @scope
(function_declaration name: (_) @name) @scope
(generator_function_declaration name: (_) @name) @scope
(method_definition name: (_) @name) @scope
(variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression) (class)]) @scope
(export_statement (lexical_declaration (variable_declarator name: (identifier) @name)))
(pair key: (property_identifier) @name value: [(arrow_function) (function_expression)])
(assignment_expression
  left: (member_expression property: (_) @name) right: [(arrow_function) (function_expression)])
(import_statement source: (string (string_fragment) @import))
(export_statement source: (string (string_fragment) @import))
(call_expression function: [(identifier) (import)] @_call
  arguments: (arguments . (string (string_fragment) @import)) (#any-of? @_call "require" "import"))
"""
_TYPESCRIPT = f"""{_JAVASCRIPT}
(abstract_class_declaration name: (_) @name) @scope
(interface_declaration name: (_) @name) @scope
(type_alias_declaration name: (_) @name)
(enum_declaration name: (_) @name)
"""
_GO = """
(function_declaration name: (_) @name)
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name)
(type_spec name: (_) @name)
(source_file (const_declaration (const_spec name: (identifier) @name)))
(source_file (var_declaration (var_spec name: (identifier) @name)))
(import_spec path: (_) @import)
"""
_RUST = """
(function_item name: (_) @name) @scope
(function_signature_item name: (_) @name)
(trait_item name: (_) @name) @scope
(impl_item type: (_) @owner) @scope
(struct_item name: (_) @name)
(enum_item name: (_) @name)
(type_item name: (_) @name)
(const_item name: (_) @name)
(static_item name: (_) @name)
(macro_definition name: (_) @name)
(source_file (use_declaration argument: (_) @import))
(block (use_declaration argument: (_) @import))
(mod_item name: (_) @module !body)
"""
_JAVA = """
(class_declaration name: (_) @name) @scope
(interface_declaration name: (_) @name) @scope
(enum_declaration name: (_) @name) @scope
(record_declaration name: (_) @name) @scope
(method_declaration name: (_) @name)
(package_declaration [(identifier) (scoped_identifier)] @package)
(import_declaration) @import
(type_identifier) @type
(method_invocation object: (identifier) @type)
"""
_GRAMMARS = {  # the language, its module's entry point, and the query
    ("py", "pyi"): ("python", "language", _PYTHON),
    ("js", "jsx", "mjs", "cjs"): ("javascript", "language", _JAVASCRIPT),
    ("ts", "mts", "cts"): ("typescript", "language_typescript", _TYPESCRIPT),
    ("tsx",): ("typescript", "language_tsx", _TYPESCRIPT),
    ("go",): ("go", "language", _GO),
    ("rs",): ("rust", "language", _RUST),
    ("java",): ("java", "language", _JAVA),
}


def outline(path: str, source: bytes) -> Outline | None:
    """None for a language without a grammar. A file with syntax errors gives what can be read."""
    extension = path.rpartition(".")[2].lower()
    grammar = next((grammar for extensions, grammar in _GRAMMARS.items() if extension in extensions), None)
    if grammar is None:
        return None
    parser, query = _load(*grammar)
    cursor = QueryCursor(query)
    cursor.set_max_start_depth(60)  # generated code can nest deeply enough to stall a query
    definitions, captures = [], dict[str, list[str]]()
    for _, match in cursor.matches(parser.parse(source).root_node):
        nodes = {capture: found[0] for capture, found in match.items()}
        if "name" in nodes or "owner" in nodes:
            definitions.append(nodes)
        else:
            for capture, node in nodes.items():
                captures.setdefault(capture, []).append(_text(node))
    return Outline(grammar[0], _symbols(definitions), captures)


def _symbols(definitions: list[dict[str, Node]]) -> list[Symbol]:
    symbols: dict[int, Symbol] = {}
    scopes: list[tuple[str, int]] = []  # the name and end of each enclosing definition
    for nodes in sorted(definitions, key=lambda nodes: (nodes.get("name") or nodes["owner"]).start_byte):
        node = nodes.get("name") or nodes["owner"]
        while scopes and scopes[-1][1] <= node.start_byte:
            scopes.pop()
        owner = scopes[-1][0] if scopes else ""
        if "owner" in nodes:
            owner = _text(nodes["owner"]).partition("<")[0].partition("[")[0].strip("*& ")
        name = _text(node) if "name" in nodes else owner
        if "name" in nodes:
            symbol = Symbol(f"{owner}.{name}" if owner else name, node.start_point[0] + 1)
            symbols.setdefault(node.start_byte, symbol)
        if "scope" in nodes:
            scopes.append((name, nodes["scope"].end_byte))
    return [symbol for symbol in symbols.values() if len(symbol.name) < 200 and symbol.name.isprintable()]


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


@cache
def _load(name: str, entry: str, query: str) -> tuple[Parser, Query]:
    language = Language(getattr(import_module(f"tree_sitter_{name}"), entry)())
    return Parser(language), Query(language, query)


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
