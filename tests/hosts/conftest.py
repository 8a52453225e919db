import pytest
from hosts.chatting import Chat, set_up


@pytest.fixture(autouse=True)
def no_background_work(monkeypatch):
    """A refresh of the code map would outlive its test."""
    monkeypatch.setattr("conductor_md.context.codemap.refresh.refresh_detached", lambda project: None)
    for name in ("CURSOR_AGENT", "CURSOR_TRACE_ID", "OPENCODE", "CONDUCTOR_TASK", "CONDUCTOR_SESSION"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def chat(repo):
    set_up(repo)
    return Chat(repo)
