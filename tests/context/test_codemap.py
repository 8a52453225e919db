import os
import subprocess
import time

import pytest

from conductor_md import Conductor
from conductor_md.context.codemap import store
from conductor_md.context.codemap.refresh import refresh, refresh_detached
from conductor_md.planning.context import dependents, find_files
from conductor_md.project.errors import ConductorError
from conductor_md.project.root import Project

SHOP = {
    ".conductor/.keep": "",
    "shop/__init__.py": "",
    "shop/invoice.py": "class Invoice:\n    def apply_discount(self):\n        return 'coupon rounding'\n",
    "shop/checkout.py": "from shop.invoice import Invoice\n\ndef pay(cart):\n    return 'card declined'\n",
    "shop/mailer.py": "def deliver():\n    '''Sends the weekly newsletter to subscribers over SMTP.'''\n",
    "tests/test_invoice.py": "from shop.invoice import Invoice\n",
}


@pytest.fixture
def shop(repo):
    for name, text in SHOP.items():
        repo.write(name, text)
    repo.commit()
    return repo


def named(sandbox, task, *options):
    return [file["path"] for file in sandbox.run("map", task, "--json", *options).json["files"]]


def likely(task, *paths):
    return find_files(Conductor.load().workspace, task, paths)


def test_the_best_file_comes_with_its_symbols_dependents_and_tests(shop):
    assert shop.run("map", "the discount is rounded wrongly", "--json").json["files"][0] == {
        "path": "shop/invoice.py",
        "symbols": [["Invoice.apply_discount", 2], ["Invoice", 1]],
        "dependents": ["shop/checkout.py"],
        "tests": ["tests/test_invoice.py"],
    }


def test_five_files_are_named_and_more_on_request(repo):
    for number in range(8):
        repo.write(f"part{number}.py", "widget = 1\n")
    assert len(named(repo, "widget")) == 5
    assert len(named(repo, "widget", "--limit", 7)) == 7
    assert repo.run("map", "widget", "--limit", 0).code == 2


def test_a_path_is_described_from_any_folder(shop, monkeypatch):
    monkeypatch.chdir(shop.root / "shop")
    for path in ("invoice.py", "shop/invoice.py"):
        assert "used by: shop/checkout.py" in shop.run("map", "--path", path).out
    assert "did you mean 'shop/invoice.py'" in shop.run("map", "--path", "src/invoice.py").err


@pytest.mark.parametrize(
    "task", ["'\"; DROP TABLE files; --", "* AND (", "修复发票", "\udcff", "a." * 200_000]
)
def test_a_task_is_only_ever_text(shop, task):
    assert shop.run("map", task).code == 0
    assert likely(task) == ()
    assert named(shop, "newsletter") == ["shop/mailer.py"]


def test_chinese_comments_are_searched(shop):
    shop.write("shop/tax.py", "# 计算发票税额\n")
    assert named(shop, "修复发票税额")[0] == "shop/tax.py"


def test_a_refresh_reads_only_what_changed_and_forgets_what_is_gone(shop):
    refresh(shop.project)
    assert refresh(shop.project).changed == 0
    shop.write("shop/mailer.py", "def ping():\n    return 'pager'\n")
    (shop.root / "shop/checkout.py").unlink()
    assert refresh(shop.project).changed == 1
    assert named(shop, "pager") == ["shop/mailer.py"]
    assert named(shop, "newsletter declined") == []
    assert dependents(Conductor.load().workspace, ["shop/invoice.py"]) == ()


@pytest.mark.parametrize("in_git", [True, False])
def test_ignored_secret_and_linked_files_are_never_read(repo, tmp_path, monkeypatch, in_git):
    if not in_git:
        repo.root = tmp_path.resolve() / "plain"
    repo.write(".gitignore", "build/\n*.gen.py\n!kept.gen.py\n")
    repo.write("app/.gitignore", "/local.py\n")
    hidden = ["build/a.py", "app/b.gen.py", "app/local.py", "secrets.yaml", ".aws/c.py", "node_modules/d.js"]
    for name in [*hidden, "app/kept.gen.py", "local.py"]:
        repo.write(name, "zebra = 1\n")
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/far.py").write_text("zebra = 1\n")
    (repo.root / "link.py").symlink_to(tmp_path / "outside/far.py")
    (repo.root / "linked").symlink_to(tmp_path / "outside")
    (repo.root / "alias.py").symlink_to("secrets.yaml")
    monkeypatch.chdir(repo.root)
    assert sorted(named(repo, "zebra", "--limit", 50)) == ["app/kept.gen.py", "local.py"]


def test_a_tracked_folder_that_became_a_link_is_not_followed(shop, tmp_path):
    (shop.root / "shop").rename(tmp_path / "moved")
    (shop.root / "shop").symlink_to(tmp_path / "moved")
    assert named(shop, "newsletter") == []


def test_a_file_that_becomes_a_secret_leaves_the_map_at_once(shop):
    refresh(shop.project)
    shop.write(".conductor/governance/secrets.md", "| Kind | Files |\n|---|---|\n| ours | invoice.py |\n")
    assert likely("apply_discount in invoice.py") == ()
    assert named(shop, "coupon") == []


def test_a_project_can_reclassify_files_and_lint_reports_a_bad_row(shop):
    shop.write(".conductor/business/CODE_MAP.md", "| Kind | Files |\n|---|---|\n| Skip | mailer.py |\n")
    assert named(shop, "newsletter") == []
    shop.write(".conductor/business/CODE_MAP.md", "| Kind | Files |\n|---|---|\n| skipp | mailer.py |\n")
    (problem,) = Conductor.load().lint()
    assert (problem.line, problem.remedy) == (3, "did you mean 'skip'?")


def test_odd_files_do_not_stop_the_build(shop):
    shop.write("broken.py", "def f(:\n  from import\nimport\nfrom . import (\n")
    shop.write("latin.py", b"caf\xe9 = 1\n")
    shop.write("binary.py", b"\0\1\2")
    shop.write("deep.js", "x = " + "[\n" * 5000 + "]\n" * 5000)
    shop.write("huge_table.py", "giraffe = 1\n" * 100_000)
    assert named(shop, "giraffe") == []
    assert named(shop, "huge table") == ["huge_table.py"]


def test_a_damaged_map_is_passed_over_and_then_replaced(shop):
    refresh(shop.project)
    store.location(shop.project).write_bytes(b"not a database" * 100)
    assert likely("fix the invoice") == ("shop/invoice.py",)
    assert named(shop, "newsletter") == ["shop/mailer.py"]


@pytest.mark.parametrize(
    ("task", "files"),
    [
        ("apply_discount returns a negative amount", ("shop/invoice.py",)),
        ("tidy mailer.py.", ("shop/mailer.py",)),
        ("the weekly newsletter skips subscribers over SMTP", ("shop/mailer.py",)),
        ("checkout hangs", ("shop/checkout.py",)),
        ("design a business card for the conference", ()),
        ("write a newsletter about our new office", ()),
        ("add tests", ()),
    ],
)
def test_only_real_evidence_makes_a_file_likely(shop, task, files):
    refresh(shop.project)
    assert likely(task) == files


def test_a_name_that_many_files_have_is_no_evidence(shop):
    for app in "abc":
        shop.write(f"{app}/views.py", "def render_page(): ...\n")
    refresh(shop.project)
    assert likely("render_page in views.py is slow") == ()
    assert likely("it is slow", "b/views.py") == ("b/views.py",)


def test_file_names_serve_while_the_map_is_missing_or_stale_and_no_process_starts(shop, monkeypatch):
    shop.write(".gitignore", "out/\n")
    shop.write("out/invoice.py", "")
    shop.write("secrets.yaml", "")
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", None)
        assert likely("invoices show the wrong total") == ("shop/invoice.py",)
        assert likely("print secrets.yaml") == ()
        assert dependents(Conductor.load().workspace, ["shop/invoice.py"]) == ()
    assert not store.location(shop.project).exists()
    refresh(shop.project)
    (shop.root / "shop/mailer.py").rename(shop.root / "shop/post.py")
    assert likely("mailer.py became post.py") == ("shop/post.py",)


def test_a_named_path_serves_however_large_the_tree(shop):
    for number in range(400):
        (shop.root / f"folder{number}").mkdir()
    shop.write("z/deep/new.py", "")
    assert likely("see z/deep/new.py and ../project/shop/mailer.py") == ("z/deep/new.py",)


def test_a_project_that_is_not_set_up_has_no_likely_files_and_gains_no_files(repo):
    repo.write("invoice.py", "")
    assert named(repo, "invoice") == ["invoice.py"]
    assert likely("fix invoice.py") == ()
    assert sorted(os.listdir(repo.root)) == [".git", "invoice.py"]


def test_a_running_refresh_keeps_another_out_but_not_a_prompt(shop):
    refresh(shop.project)
    with store.writing(shop.project, 0) as db:
        db.execute("DELETE FROM postings")
        assert likely("apply_discount is wrong") == ("shop/invoice.py",)
        with pytest.raises(ConductorError, match="locked"):
            refresh(shop.project, wait=0)


def test_the_background_refresh_builds_the_map_and_imports_nothing_from_the_project(shop):
    shop.write("sqlite3.py", "open('ran', 'w')\n")
    refresh_detached(Conductor.load().workspace.project)
    for _ in range(1200):
        if dependents(Conductor.load().workspace, ["shop/invoice.py"]):
            break
        time.sleep(0.05)
    assert dependents(Conductor.load().workspace, ["shop/invoice.py"]) == ("shop/checkout.py",)
    assert not (shop.root / "ran").exists()


def test_projects_that_share_a_cache_have_their_own_maps(shop, tmp_path):
    refresh(shop.project)
    (tmp_path / "other").mkdir()
    assert refresh(Project(tmp_path / "other")).files == 0
    assert likely("apply_discount is wrong") == ("shop/invoice.py",)


def test_meaning_finds_a_file_that_shares_no_word(shop):
    from conductor_md.project.embedding import load_embedder

    try:
        load_embedder(shop.project)
    except ConductorError as error:
        pytest.skip(str(error))
    assert named(shop, "outgoing email bounces") == []
    assert named(shop, "outgoing email bounces", "--semantic")[0] == "shop/mailer.py"


def test_a_bundle_quotes_the_lines_that_share_rare_words_and_hides_their_secrets(repo):
    repo.write(".conductor/settings.md", "---\nformat: 1\n---\n")
    for number in range(20):
        repo.write(f"shop/part{number}.py", "def price(order):\n    return order.total\n")
    key = "AKIA" + "QWERTYUIOPASDFGH"
    repo.write("shop/post.py", "x = 1\n" * 30 + f"courier_timeout = parcel_weight('{key}')\n")
    assert repo.run("map", "courier").code == 0
    text = repo.run("bundle", "the courier times out on a heavy parcel weight").out
    assert "- `shop/post.py:31`: courier_timeout = parcel_weight(" in text
    assert key not in text
    assert "share the task's words" not in repo.run("bundle", "return the order total as the price").out
