"""`conductor watch` and `conductor collect`."""

import json

from runner.scripted import write

from conductor_md import Conductor
from conductor_md.runner import relay

ONCE = ("watch", "docs", "--once", "--with", "api", "--json")


def version(number):
    return {
        "Todo": [[write(f"docs/v{number}_todo.md", f"todo {number}"), "Listed."]],
        "Build": [[write(f"docs/v{number}_dev_log.md", f"log {number}"), "Built."]],
    }


def between_looks(monkeypatch, *actions):
    """Instead of sleeping, do the next of *actions*."""
    pending = list(actions)
    clock = type("Clock", (), {"sleep": staticmethod(lambda _: pending and pending.pop(0)())})
    monkeypatch.setattr(relay, "time", clock)


def test_the_highest_version_is_relayed_once_with_earlier_ones_as_context(project, model, monkeypatch):
    between_looks(monkeypatch)
    for name in ("v9_requirement", "v9_dev_log", "v10_requirement"):
        project.write(f"docs/{name}.md", f"text of {name}")
    model.script = version(10)
    assert project.run(*ONCE).json["status"] == "DONE"
    assert all(f"text of {name}" in model.prompts("Todo")[0] for name in ("v10_requirement", "v9_dev_log"))
    assert "todo 10" in model.prompts("Build")[0]
    project.write("docs/v10_requirement.md", "saved again")
    (project.root / "docs/v10_dev_log.md").unlink()
    assert (project.run(*ONCE).code, len(model.requests)) == (0, 4)


def test_a_watcher_waits_out_half_saved_files_and_follows_the_next_version(project, model, monkeypatch):
    def save(name, text):
        return lambda: project.write(f"docs/{name}_requirement.md", text)

    save("v1", "")()
    between_looks(
        monkeypatch, lambda: None, save("v1", "Dou"), save("v1", "Double"), save("v1", "Double it.")
    )
    model.script = version(1)
    reports = relay.watch(Conductor.load().planner, project.root / "docs", "api")
    assert next(reports).status == "DONE"
    assert ["Double it." in prompt for prompt in model.prompts("Todo")] == [True]
    between_looks(monkeypatch, save("v1", "Double it."), lambda: None, save("v2", "Triple it."))
    model.script = version(2)
    assert (next(reports).status, len(model.requests)) == ("DONE", 8)


def test_what_a_person_wrote_is_not_written_again(project, model, monkeypatch):
    between_looks(monkeypatch)
    for name in ("requirement", "todo", "dev_log"):
        project.write(f"docs/v1_{name}.md", "mine")
    assert "is waiting to be built" in project.run(*ONCE).err
    (project.root / "docs/v1_dev_log.md").unlink()
    model.script = version(1)
    assert (project.run(*ONCE).code, project.read("docs/v1_todo.md")) == (0, "mine")


def test_the_collector_writes_the_next_requirement_from_a_transcript(project, model):
    project.write("docs/v1_requirement.md", "Double it.")
    turns = [("user", "triple it too"), ("assistant", [{"type": "tool_use", "input": "noise"}])]
    lines = [json.dumps({"message": {"role": role, "content": content}}) for role, content in turns]
    model.script = {"Requirement": [[write("docs/v2_requirement.md", "Triple it."), "Written."]]}
    assert project.run("collect", "docs", "-", "--with", "api", stdin="\n".join(lines)).code == 0
    (prompt,) = model.prompts("Requirement")
    assert "user: triple it too" in prompt and "noise" not in prompt
    assert "docs/v3_requirement.md" in project.run("collect", "docs").out
