"""Sensitive work is told by what it changes."""

import pytest
from hosts.chatting import Chat, set_up


@pytest.fixture
def chat(repo, monkeypatch):
    monkeypatch.setattr("conductor_md.context.codemap.refresh.refresh_detached", lambda project: None)
    set_up(repo, profile="production-lite")
    return Chat(repo)


def is_held(chat, path, text="y"):
    return "permissionDecision" in chat.tool("Edit", {"file_path": path, "new_string": text})


@pytest.mark.parametrize(
    ("task", "path", "text", "held"),
    [
        ("mention the credentials option in the intro", "README.md", "API key and secret", False),
        ("describe how we deploy", "docs/deploy.md", "terraform and helm", False),
        ("make the login button blue", "theme.css", "color: blue", False),
        ("rename the password field", "forms.py", "password = Field()", False),
        ("test the login", "tests/test_views.py", "login(user, password)", False),
        ("add a column", "migrations/002.sql", "y", True),
        ("let people get their money back", "app.py", "stripe.Refund.create(order)", True),
        ("build refunds", "shop/refund.py", "y", True),
        ("Build Stripe refunds and fix the typo in the README", "payments/refund.py", "y", True),
        ("fix the typo, then make refunds instant", "payments/refund.py", "y", True),
        ("build instant refunds with no spelling mistakes", "payments/refund.py", "y", True),
        ("fix the typo in payments/refund.py", "payments/refund.py", "# receive", False),
        ("fix the typo in payments/refund.py", "payments/refund.py", "\n".join("abcdefgh"), True),
    ],
)
def test_an_edit(chat, task, path, text, held):
    chat.say(task)
    assert is_held(chat, path, text) == held


def test_only_the_new_lines_of_a_rewritten_file_count(chat):
    old = "stripe.Refund.create(order)\n"
    chat.repo.write("app.py", old)
    chat.say("add a footer")
    assert chat.tool("Write", {"file_path": "app.py", "content": old + "footer()\n"}) == {}


def test_a_command_counts_by_what_it_runs(chat):
    chat.say("apply the migration and deploy")
    assert chat.shell("git commit -m 'alembic migration for the deploy'") is None
    assert chat.shell("alembic upgrade head") == "deny"


def test_a_follow_up_to_a_typo_fix_is_not_spared(chat):
    chat.say("fix the typo in payments/refund.py")
    chat.say("and make it round down too")
    assert is_held(chat, "payments/refund.py")


def test_lines_that_an_edit_removes_count(chat):
    old = "if not user.is_superuser: require_password(user)"
    chat.repo.write("app.py", old)
    chat.say("tidy this up")
    assert "permissionDecision" in chat.tool(
        "Edit", {"file_path": "app.py", "old_string": old, "new_string": ""}
    )
