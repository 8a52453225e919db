import pytest
from runner.scripted import Server, set_up


@pytest.fixture(autouse=True)
def outside_a_run(monkeypatch):
    for name in ("CONDUCTOR_SESSION", "CONDUCTOR_TASK", "CONDUCTOR_RESULT_FILE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def project(repo):
    return set_up(repo)


@pytest.fixture
def model(monkeypatch):
    server = Server()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()
