import pytest
from logs import assert_valid_logs

from conductor_md import Conductor
from conductor_md.context.knowledge import Knowledge
from conductor_md.context.memory import load_records
from conductor_md.planning.context import gather
from conductor_md.project.root import Project

PRODUCT = """\
# Product

## Business rules

<!-- One a line. -->
- Refunds are allowed for 30 days.
- Passwords never expire.

## Terms

<!-- Not filled in. -->
"""


def context(task="tidy up", mode="execute", capabilities=(), wanted=()):
    return gather(
        Conductor.load().workspace,
        task,
        mode=mode,
        roles=(),
        capabilities=capabilities,
        files=(),
        wanted=wanted,
    )


def texts(found):
    return "\n".join(note.text for note in found.notes)


def problems(*wanted):
    had = {name for role in Conductor.load().roles() for name in role.capabilities}
    found = [*Knowledge(Project.find()).problems(wanted, sorted(had)), *load_records(Project.find())[1]]
    return [problem.cause for problem in found]


def test_unfilled_templates_add_nothing_and_are_not_missing(repo):
    repo.write(".conductor/business/users.md", (repo.project.kit / "business/users.md").read_bytes())
    assert context("who uses it", mode="plan", wanted=["business/users.md", "product.md"]) == ((), ())
    assert problems("business/users.md") == []


def test_a_task_gets_only_the_passages_that_bear_on_it(repo):
    repo.write(".conductor/business/product.md", PRODUCT)
    (note,) = context("fix the refund button").notes
    assert note == ("business/product.md", "**Business rules**\n\n- Refunds are allowed for 30 days.", False)
    assert context("fix the logo").notes == ()


def test_a_plan_gets_the_rest_afterwards(repo):
    repo.write(".conductor/business/product.md", PRODUCT)
    first, rest = context("redesign passwords", mode="plan").notes
    assert "Passwords" in first.text
    assert "Refunds" in rest.text


def test_a_wanted_file_is_required_whole_and_comes_once(repo):
    repo.write(".conductor/business/product.md", PRODUCT)
    (note,) = context("fix refunds", wanted=["business/product.md"]).notes
    assert note.required
    assert note.text == "**Business rules**\n\n- Refunds are allowed for 30 days.\n- Passwords never expire."


def test_a_wanted_file_is_sought_in_conductor_then_the_project_and_is_named_if_missing(repo):
    repo.write("docs/a.md", "project a")
    repo.write("docs/b.sql", "select '```';")
    repo.write(".conductor/docs/a.md", "own a")
    found = context(wanted=["docs/a.md", "docs/b.sql", "docs/c.md"])
    assert [note.text for note in found.notes] == ["own a", "````\nselect '```';\n````"]
    assert found.missing == ("docs/c.md",)


def test_an_edit_is_seen_by_the_next_task(repo):
    for text in ("first", "second"):
        repo.write("notes.md", text)
        assert texts(context(wanted=["notes.md"])) == text


def test_a_checklist_follows_the_capabilities_except_for_a_question(repo):
    [note] = context("backfill in batches", capabilities=["sql"]).notes
    assert note.title == "business/domains/database.md"
    assert all("backfill" in line.lower() for line in note.text.split("\n"))
    assert context("backfill in batches", mode="ask", capabilities=["sql"]).notes == ()
    assert context("greet the zebra", capabilities=["sql"]).notes == ()


def test_a_projects_checklist_adds_to_the_kits_unless_it_has_its_own_capabilities(repo):
    kits = texts(context("backfill in batches", capabilities=["sql"]))
    repo.write(".conductor/business/domains/database.md", "- Ask before an index.\n")
    both = texts(context(capabilities=["sql"]))
    assert both.startswith("- Ask before an index.\n\n")
    assert kits.split("\n")[0] in both
    repo.write(".conductor/business/domains/database.md", "---\ncapabilities: SQL\n---\n- Only this.\n")
    assert texts(context(capabilities=["sql"])) == "- Only this."


@pytest.mark.parametrize(
    "name", ["../outside.md", "{outside}", "link.md", "linked/outside.md", ".env", "env.md"]
)
def test_a_rule_cannot_load_an_outside_or_secrets_file(repo, tmp_path, name):
    outside = tmp_path / "outside.md"
    outside.write_text("PRIVATE")
    repo.write(".env", "PRIVATE")
    (repo.root / ".conductor").mkdir()
    for link, target in {"link.md": outside, "linked": tmp_path, "env.md": "../.env"}.items():
        (repo.root / ".conductor" / link).symlink_to(target)
    name = name.format(outside=outside)
    assert context(wanted=[name]) == ((), (name,))
    assert len(problems(name)) == 1


@pytest.mark.parametrize("link", ["business/product.md", "business", "decisions/product.md", "decisions", ""])
def test_a_cloned_link_brings_no_outside_file_into_a_prompt(repo, tmp_path, link):
    for folder in ("business", "decisions"):
        (tmp_path / "outside" / folder).mkdir(parents=True)
        (tmp_path / "outside" / folder / "product.md").write_text("PRIVATE refunds")
    path = repo.root / ".conductor" / link
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(tmp_path / "outside" / link)
    assert "PRIVATE" not in texts(context("refunds", mode="plan", wanted=["business/product.md"]))
    assert "this path leads out of the project" in problems()


def test_a_cached_file_is_refused_once_it_is_a_secret(repo):
    repo.write("prices.md", "PRIVATE")
    assert texts(context(wanted=["prices.md"])) == "PRIVATE"
    repo.write(".conductor/governance/secrets.md", "| Kind | Files |\n|---|---|\n| ours | prices.md |\n")
    assert context(wanted=["prices.md"]) == ((), ("prices.md",))


def test_a_key_in_a_context_file_is_redacted(repo):
    repo.write("notes.md", "Use AKIA" + "A" * 16)
    assert texts(context(wanted=["notes.md"])) == "Use [redacted AWS key]"


def test_lint_finds_files_that_nothing_loads_or_that_cannot_be_read(repo):
    repo.write(".conductor/business/product.md", PRODUCT)
    repo.write(".conductor/business/domains/ledger.md", "---\ncapabilities: [server]\n---\n- Balanced.\n")
    repo.write(".conductor/business/legal.md", "- Keep records.\n")
    assert problems() == ["nothing loads this file"]
    assert problems("business/legal.md") == []
    repo.write(".conductor/business/users.md", "---\nformat: 2\n---\n")
    assert problems("legal.md") == ["format 2 is unknown to this release"]


def test_a_proposal_changes_nothing_and_is_made_once(repo):
    (repo.root / ".conductor").mkdir()
    ids = {repo.run("propose", "Refunds take five days.", "--json").json["id"] for _ in range(2)}
    (event,) = Conductor.load().events("proposal_made")
    assert ids == {event.data["id"]}
    assert context("refunds").notes == ()
    assert_valid_logs(repo)


def test_an_accepted_proposal_reaches_later_tasks(repo):
    (repo.root / ".conductor").mkdir()
    id = repo.run("propose", "Refunds take five days.", "--file", "product", "--json").json["id"]
    Conductor.load().accept(id)
    assert "- Refunds take five days." in texts(context("show the refund date"))


def test_a_bad_proposal_is_refused(repo):
    assert "conductor init" in repo.run("propose", "A fact.").err
    (repo.root / ".conductor").mkdir()
    assert "did you mean 'product'" in repo.run("propose", "A fact.", "--file", "prodcut").err
    assert repo.run("propose", "A fact.", "--file", "../governance/gates.md").code == 2
    assert repo.run("propose", "A fact.", "--file", "ROUTING.md").code == 2
    assert repo.run("propose", " ").code == 2


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_an_accepted_proposal_joins_the_section_of_its_name(repo, end):
    path = repo.write(".conductor/business/product.md", PRODUCT.replace("\n", end).encode())
    id = Conductor.load().propose("Coupons expire.", file="product", section="business rules")
    Conductor.load().accept(id)
    wanted = PRODUCT.replace("never expire.\n", "never expire.\n- Coupons expire.\n")
    assert path.read_bytes() == wanted.replace("\n", end).encode()


def test_a_checklist_for_a_capability_that_no_role_has_is_reported(repo):
    repo.write(".conductor/business/ledger.md", "---\ncapabilities: [sever]\n---\n- Balanced.\n")
    (problem,) = Conductor.load().lint()
    assert ("nothing loads" in problem.cause, problem.remedy) == (True, "did you mean 'server'?")
