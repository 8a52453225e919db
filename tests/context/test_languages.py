import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from conductor_md import Conductor
from conductor_md.context.codemap.outline import links, outline

# For each language: the file in question, its symbols, and the other files.
# Files whose path has "user" import it, those with "test" test it, and the rest only look alike.
PROJECTS = {
    "python": (
        "src/shop/json.py",
        "LIMIT = 3\n@cached\nclass Cart:\n    async def total(self): ...\ndef empty(): ...\n",
        ["LIMIT", "Cart", "Cart.total", "empty"],
        {
            "src/shop/__init__.py": "",
            "src/shop/user1.py": "from .json import Cart",
            "src/shop/web/user2.py": "from .. import (\n  other,  # import this\n  json as j,\n)",
            "user3.py": "def f():\n    import os, shop.json",
            "user4.py": "from shop import Cart",
            "src/shop/standard.py": "import json\n# import shop.json",
            "tests/test_json.py": "",
        },
    ),
    "javascript": (
        "src/cart/index.js",
        "class Cart { total() {} }\nconst empty = () => 0\n"
        "export const LIMIT = 3\nexports.fill = function () {}",
        ["Cart", "Cart.total", "empty", "LIMIT", "fill"],
        {
            "src/user1.jsx": "import Cart from './cart'; const a = <Cart />",
            "src/web/user2.cjs": "const cart = require('../cart/index.js')",
            "src/user3.mjs": "await import('@/cart')",
            "src/package.js": "import cart from 'cart'; log('./cart')",
            "src/all.test.js": "import './cart'",
        },
    ),
    "typescript": (
        "src/cart.ts",
        "interface Line {}\ntype Id = string\nenum Size { S }\nexport abstract class Cart<T> { total() {} }",
        ["Line", "Id", "Size", "Cart", "Cart.total"],
        {
            "src/user1.tsx": "import type { Cart } from './cart.js'; const a = <b>{1}</b>",
            "src/user2.ts": "export * from './cart'",
            "lib/other.ts": "import './cart'",
            "src/cart.test.tsx": "",
        },
    ),
    "go": (
        "api/cart/cart.go",
        "package cart\nconst Limit = 3\ntype Cart[T any] struct{}\n"
        "func (c *Cart[T]) Total() {}\nfunc New() {}\n",
        ["Limit", "Cart", "Cart.Total", "New"],
        {
            "api/go.mod": "module example.com/shop\n",
            "api/user.go": 'package main\nimport (\n"fmt"\nc "example.com/shop/cart"\n)\n',
            "api/other.go": 'package main\nimport "example.com/else/cart"\n',
            "api/cart/cart_test.go": "package cart\n",
        },
    ),
    "rust": (
        "shop-core/src/sales/cart.rs",
        "struct Cart;\nimpl<T> Sum for Cart<T> { fn total() {} }\ntrait Sum { fn total(); }\nfn empty() {}",
        ["Cart", "Cart.total", "Sum", "Sum.total", "empty"],
        {
            "shop-core/src/user1.rs": "use crate::{sales::{cart::{self, Cart as C}, tax}, other};",
            "shop-core/src/sales/user2.rs": "use super::cart::*;",
            "cli/src/user3.rs": "use shop_core::sales::cart::Cart;",
            "shop-core/src/other.rs": "mod cart;\nuse crate::sales::tax::Cart;",
            "shop-core/tests/all.rs": "use shop_core::sales::cart;",
        },
    ),
    "java": (
        "src/main/java/shop/Cart.java",
        "package shop;\npublic class Cart { int total() { return 0; } record Line(int n) {} }",
        ["Cart", "Cart.total", "Cart.Line"],
        {
            "src/main/java/shop/user1.java": "package shop; class A { Cart cart; }",
            "src/main/java/web/user2.java": "package web; import shop.Cart; class B {}",
            "src/main/java/web/user3.java": "package web; import static shop.Cart.total; class C {}",
            "src/main/java/web/user4.java": "package web; import shop.*; class D { Cart cart; }",
            "src/main/java/web/Other.java": "package web; class Other { Cart cart; }",
            "src/test/java/shop/CartTest.java": "package shop; class CartTest {}",
        },
    ),
}


@pytest.mark.parametrize(("path", "source", "symbols", "others"), PROJECTS.values(), ids=list(PROJECTS))
def test_symbols_dependents_and_tests_are_found(repo, path, source, symbols, others):
    for name, text in {path: source, **others}.items():
        repo.write(name, text)
    (file,) = Conductor.load().map(paths=[path])
    assert [name for name, _ in file.symbols] == symbols
    assert list(file.dependents) == sorted(name for name in others if "user" in name)
    assert list(file.tests) == [name for name in others if "test" in name]


def test_a_rust_module_is_used_by_the_file_that_declares_it(repo):
    repo.write("src/lib.rs", "pub mod cart;\n")
    repo.write("src/cart/mod.rs", "")
    assert Conductor.load().map(paths=["src/cart/mod.rs"])[0].dependents == ("src/lib.rs",)


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(list(PROJECTS.values())), st.sampled_from(["", ".", "mod", "src/__init__"]), st.data())
def test_a_half_written_file_is_read_as_far_as_it_goes(tmp_path, project, stem, data):
    path, source, _, others = project
    text = "\n".join([*others.values(), source])
    start, length = data.draw(st.integers(0, len(text))), data.draw(st.integers(1, 20))
    text, path = text[:start] + text[start + length :], f"{stem}.{path.rpartition('.')[2]}"
    parsed = outline(path, text.encode())
    assert all(name.rpartition(".")[2] in text for name, _ in parsed.symbols)
    assert all(key.isprintable() for key in links(tmp_path, path, parsed).uses)
