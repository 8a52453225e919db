import re
from html.parser import HTMLParser

from logs import assert_valid_logs
from verifying import python, set_checks

from conductor_md import Conductor

HOSTILE = '"><script>alert(1)</script><img src=x> $tasks'
USAGE = {"host": "claude", "model": "m", "input": 1, "output": 1, "measured": True, "price": "listed"}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def report(repo, *options):
    path = repo.run("report", "--json", *options).json["path"]
    return repo.read(path)


def test_claiming_done_with_no_change_or_failing_tests_does_not_get_done(repo):
    set_checks(repo, "tests | " + python("assert open('a.txt').read() == 'right'"))
    repo.run("start", "fix the wrong value", "--mode", "execute")
    for content, status in ((None, "FAILED"), ("wrong", "FAILED"), ("right", "DONE")):
        if content:
            repo.write("a.txt", content)
        assert repo.run("finish", "--status", "DONE", "--json").json["status"] == status
    assert_valid_logs(repo)
    assert "no file has changed since the task began" in Page(report(repo)).text


def test_the_page_tells_the_session_and_all_text_stays_text(repo):
    conductor = Conductor.load(repo.root)
    task = conductor.start(
        f"fix the bug {HOSTILE}", roles=["debugger"], mode="execute", criteria=[HOSTILE]
    ).task
    conductor.workspace.log.append("usage_recorded", {**USAGE, "usd": 30.5, "task": task.id, "role": HOSTILE})
    conductor.decide(HOSTILE, why=HOSTILE)
    conductor.deny(conductor.gate(f"git reset --hard # {HOSTILE}").request, by=HOSTILE, why=HOSTILE)
    conductor.override(why=HOSTILE, gates=["budget"])
    conductor.open_incident(HOSTILE)
    repo.write("a&b.txt", "x")
    conductor.hand_off("reviewer", state=HOSTILE, files=["a&b.txt"], constraints=["none"], criteria=[HOSTILE])
    conductor.finish(summary=HOSTILE)
    html = report(repo)
    page = Page(html)
    for words in (HOSTILE, task.id, "$30.50 of $25.00", "Handed to core/reviewer", "refused", "a&b.txt"):
        assert words in page.text
    assert conductor.events("task_started")[0].data["why"] in page.text
    assert re.findall(r'class="span"[^>]*>(\w+)', html) == ["debugger", "reviewer"]
    assert not page.tags & {"script", "img", "link", "iframe", "object"}
    assert all(value.startswith("#") for name, value in page.attributes if name in ("href", "src"))
    assert "url(" not in html


def test_an_empty_session_has_a_page_and_no_session_has_a_message(repo):
    assert "no session yet" in repo.run("report").err
    repo.run("session", "start")
    repo.write(".conductor/session/report.html", "<script>")
    assert "No task was started." in report(repo, "--output", "out/page.html")
    assert repo.run("report", "--output", "README.md").code == 2


def test_a_task_resumed_from_another_session_is_shown_with_its_end(repo):
    first = Conductor.load(repo.root, session="one")
    task = first.start("explain the cache", mode="ask").task
    second = Conductor.load(repo.root, session="two")
    second.resume(task.id)
    second.finish(summary="It is keyed by path.")
    text = Page(report(repo, "--session", "two")).text
    assert ("explain the cache" in text, "It is keyed by path." in text) == (True, True)
