import re
import runpy

import pytest
from support import CHECKOUT

from conductor_md import Conductor

GENERATOR = runpy.run_path(str(CHECKOUT / "docs/generate.py"))


def page(name):
    return (CHECKOUT / "docs" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", GENERATOR["PAGES"])
def test_a_generated_page_is_up_to_date(name):
    assert page(f"reference/{name}") == GENERATOR["PAGES"][name](), "run `python docs/generate.py`"


def test_every_environment_variable_of_the_source_is_listed():
    source = "".join(path.read_text(encoding="utf-8") for path in (CHECKOUT / "src").rglob("*.py"))
    assert set(re.findall(r"CONDUCTOR_[A-Z_]+", source)) == set(GENERATOR["VARIABLES"])


def test_the_python_page_names_every_public_method():
    methods = {name for name in vars(Conductor) if not name.startswith("_")}
    assert methods - set(re.findall(r"`(\w+)`", page("python.md"))) == set()


def test_the_examples_of_the_python_page_run(repo, capsys):
    names = {}
    for example in re.findall(r"(?s)```python\n(.*?)```", page("python.md")):
        exec(example, names)
    said = capsys.readouterr().out
    assert "core/backend" in said
    assert "Overwrites history" in said
    assert "RUNNING" in said


def test_the_architecture_page_names_only_files_that_exist():
    named = re.findall(r"`([\w/]+\.py|\w+/)`", page("architecture.md"))
    folders = (CHECKOUT, CHECKOUT / "src/conductor_md")
    assert len(named) > 30
    assert [name for name in named if not any((folder / name).exists() for folder in folders)] == []
