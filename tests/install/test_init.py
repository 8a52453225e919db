import io
import sys

import pytest
from hosts.chatting import TASK, Chat, files_of
from support import CHECKOUT

from conductor_md.cli import main
from conductor_md.hosts import HOSTS

SHOP = {
    "README.md": "# Shop\n\n[![ci](a.svg)](b)\n\nSells [tea](https://example.com) by post.\n",
    "package.json": '{"dependencies": {"react": "19"}, "scripts": {"test": "jest"}}',
    ".github/workflows/ci.yml": "jobs:\n  t:\n    steps:\n      - run: npm test\n",
    "src/components/Cart.tsx": "",
    "src/api/orders.ts": "",
    "src/web/crawler.py": "",
    "src/util.ts": "",
    "docs/api/index.md": "",
}


@pytest.fixture
def shop(repo):
    for name, text in SHOP.items():
        repo.write(name, text)
    return repo


def test_rules_come_from_the_real_layout_and_facts_name_their_source(shop):
    assert shop.run("init", "--yes").code == 0
    rules = shop.read(".conductor/business/ROUTING.md").partition("<!--")[0]
    assert rules.partition("| Keywords")[2].split("`")[1::2] == [
        ".github/workflows/**",
        "docs/**",
        "src/components/**",
        "src/api/**",
    ]
    route = shop.run("route", "rename the variable", "--path", "src/components/Cart.tsx", "--json").json
    assert "ROUTING.md" in route["roles"][0]["why"]
    facts = [line for line in shop.read(".conductor/business/product.md").splitlines() if line[:2] == "- "]
    assert facts[0] == "- Sells tea by post. (source: README.md)"
    assert len(facts) == 4
    assert all("(source: " in fact for fact in facts)
    assert shop.run("lint").code == 0


def test_unattended_it_chooses_trusts_and_fetches_nothing(shop, own_home, monkeypatch):
    before = files_of(own_home)
    notes = shop.run("init", "--yes").out
    assert not shop.run("status", "--json").json["budget_enforced"]
    assert "conductor trust" in notes
    assert files_of(own_home) == before


def test_committed_files_are_small_and_hold_no_absolute_path(shop):
    shop.run("init", "--yes", "--host", ",".join(HOSTS))
    shop.commit()
    for name in shop.git("ls-files").splitlines():
        assert not any(str(path) in shop.read(name) for path in (shop.root, CHECKOUT, sys.prefix + "/"))
    assert len(shop.read("CLAUDE.md").encode()) <= 2000
    assert (CHECKOUT / "CONDUCTOR.md").stat().st_size <= 4000


@pytest.mark.parametrize(
    ("flags", "code"), [(["--dry-run"], 0), ([], 1), (["--yes", "--profile", "prod"], 2)]
)
def test_nothing_is_written_without_a_yes_to_valid_choices(shop, flags, code):
    before = files_of(shop.root)
    assert shop.run("init", *flags).code == code
    assert files_of(shop.root) == before
    assert not (shop.root / ".conductor").exists()


def test_in_a_terminal_it_asks_and_takes_defaults(shop, monkeypatch):
    shop.write("GEMINI.md", "")
    answers = io.StringIO("\n".join(["", "lerning", "", "", "startup-fast", "y", "n", "n", ""]))
    answers.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", answers)
    assert main(["init"]) == 0
    assert "profile: mvp\nscenario: startup-fast\n---" in shop.read(".conductor/settings.md")
    assert (shop.root / ".gemini/settings.json").exists()
    assert not (shop.root / ".claude").exists()


def test_a_second_init_overwrites_no_edit(shop):
    shop.run("init", "--yes", "--host", "claude", "--profile", "MVP")
    edits = {".conductor/settings.md": ("mvp", "learning"), "CLAUDE.md": ("Record", "Note")}
    edits |= {".claude/settings.json": ("120", "5"), ".conductor/conductor": ("exit 0", "exit  0")}
    for name, (old, new) in edits.items():
        shop.write(name, shop.read(name).replace(old, new))
    (shop.root / ".conductor/business/ROUTING.md").unlink()
    again = shop.run("init", "--yes", "--json", "--host", "claude", "--profile", "MVP").json
    assert again["changes"] == []
    assert again["problems"][0]["cause"] == "the profile is already set"


def test_a_fetch_is_announced_and_its_failure_does_not_fail_the_setup(shop, tmp_path, monkeypatch):
    shop.git("config", "--global", f"url.{(tmp_path / 'gone').as_uri()}/.insteadOf", "https://")
    monkeypatch.setattr("conductor_md.registry.sources.is_filled", lambda *_: False)
    result = shop.run("init", "--yes", "--fetch")
    assert (result.code, "fetching gstack" in result.err) == (0, True)
    assert "gstack was not fetched: cannot fetch" in result.out


def test_doctor_tells_enforced_from_advised_and_fired_from_installed(shop):
    assert shop.run("doctor").code == 1
    shop.run("init", "--yes", "--host", "claude,cursor,aider", "--profile", "mvp")
    Chat(shop).say(TASK)
    result = shop.run("doctor", "--json")
    claude, cursor, aider = result.json["hosts"]
    assert (result.code, claude["advised"], list(claude["fired"])) == (0, [], ["prompt"])
    assert (cursor["advised"], cursor["fired"], aider["enforced"]) == (["budget", "routing"], {}, [])
    shop.write(".claude/settings.local.json", '{"disableAllHooks": true}')
    assert "settings.local.json turns hooks off" in shop.run("doctor").out
