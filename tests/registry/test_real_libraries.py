import shutil
from graphlib import TopologicalSorter
from hashlib import sha256
from pathlib import Path

import pytest

from conductor_md import Conductor


@pytest.fixture
def load(repo, library):
    return lambda *names, builtin=False: Conductor.load(libraries=map(library, names), builtin=builtin)


@pytest.mark.parametrize(
    ("name", "counts"), [("agency-agents", (184, 0)), ("voltagent", (158, 0)), ("gstack", (0, 53))]
)
def test_a_real_library_loads_whole_under_any_folder_name(repo, library, load, tmp_path, name, counts):
    copy = shutil.copytree(library(name), tmp_path / "My Copy", symlinks=True, ignore=lambda *_: [".git"])
    real, renamed = load(name), Conductor.load(libraries=[copy], builtin=False)
    assert (len(real.roles()), len(real.workflows()), real.lint()) == (*counts, ())
    assert [(m.id.replace(name, "my-copy", 1), m.hash, m.capabilities) for m in everything(real)] == [
        (m.id, m.hash, m.capabilities) for m in everything(renamed)
    ]


def everything(conductor):
    return (*conductor.roles(), *conductor.workflows())


def test_a_fingerprint_has_hash_division_capabilities_and_tools(load):
    conductor = load("agency-agents", "voltagent")
    backend, auditor = map(conductor.find, ["Backend Architect", "voltagent/security-auditor"])
    assert backend.hash == sha256(Path(backend.path).read_text("utf-8").encode()).hexdigest()
    assert (backend.division, backend.capabilities[0], backend.tools) == ("engineering", "server", None)
    assert (auditor.division, auditor.tools) == ("quality-security", ("Read", "Grep", "Glob"))
    assert (backend.read_only, auditor.read_only) == (False, True)


def test_files_that_are_not_valid_yaml_keep_their_descriptions(load):
    conductor = load("agency-agents", "voltagent")
    assert ": " in conductor.find("zk-steward").description
    assert all(role.description for role in conductor.roles())


@pytest.mark.parametrize("builtin", [True, False])
@pytest.mark.parametrize("names", [(), ("agency-agents",), ("voltagent",), ("agency-agents", "voltagent")])
def test_fallbacks_are_short_and_have_no_cycle_as_a_whole(load, names, builtin):
    conductor = load(*names, builtin=builtin)
    chains = {role.id: conductor.fallbacks(role.id) for role in conductor.roles()}
    assert sorted(TopologicalSorter(chains).static_order()) == sorted(chains)
    assert all(len(chain) <= 3 for chain in chains.values())
    for name, chain in chains.items():
        if "agency-agents/engineering-senior-developer" in chain:  # a Laravel specialist, despite its name
            assert "laravel" in conductor.find(name).capabilities


def test_fallbacks_stay_with_related_roles(load):
    conductor = load("agency-agents", builtin=True)
    assert conductor.fallbacks("engineering-database-optimizer") == (
        "agency-agents/engineering-backend-architect",
        "core/builder",
    )
    for role in conductor.roles():
        divisions = {conductor.find(name).division for name in conductor.fallbacks(role.id)}
        if role.division in ("sales", "finance", "academic", "paid-media"):
            assert "engineering" not in divisions, role.id


def test_built_in_roles_fill_only_what_the_library_lacks(load):
    conductor = load("agency-agents", builtin=True)
    kept = [role.id for role in conductor.roles() if role.id.startswith("core/")]
    assert kept == ["core/builder", "core/debugger", "core/refactorer", "core/tester"]
    assert conductor.find("frontend").id == "agency-agents/engineering-frontend-developer"
    assert conductor.find("core/frontend").id == "core/frontend"


def test_a_name_in_two_libraries_must_be_qualified(repo, library):
    both = ["--library", library("agency-agents"), "--library", library("voltagent")]
    code, _, err = repo.run("show", "product-manager", *both)
    assert code == 2
    assert "choose from agency-agents/product-manager, voltagent/product-manager" in err


def test_gstack_workflows_lose_their_preamble_and_telemetry(load):
    conductor = load("gstack")
    for workflow in conductor.workflows():
        text = conductor.show(workflow.id)
        assert "## Preamble" not in text, workflow.id
        assert "bin/gstack-telemetry-log" not in text, workflow.id
    assert "Step 1" in conductor.show("review")
    assert conductor.find("review").triggers
