"""The symbols that a source file defines and the imports that it writes, by tree-sitter."""

from functools import cache
from importlib import import_module
from typing import NamedTuple

from tree_sitter import Language, Node, Parser, Query, QueryCursor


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
