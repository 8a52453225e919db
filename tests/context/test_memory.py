import shutil

import pytest

from conductor_md import Conductor
from conductor_md.planning.context import gather
from conductor_md.session.log import Log


@pytest.fixture
def log(repo):
    (repo.root / ".conductor").mkdir()
    return Log(repo.project, "earlier")


def decide(log, id, text, **rest):
    log.append(
        "decision_recorded", {"id": id, "text": text, "why": "", "paths": [], "supersedes": [], **rest}
    )


def finish(log, id, text, summary, status="DONE", paths=()):
    log.append("task_started", {"task": id, "text": text, "mode": "execute", "roles": [], "paths": paths})
    log.append("task_finished", {"task": id, "status": status, "summary": summary, "files": paths})


def recalled(task, files=(), roles=()):
    found = gather(
        Conductor.load(session="today").workspace,
        task,
        mode="execute",
        roles=roles,
        capabilities=(),
        files=files,
        wanted=(),
    )
    return "".join(note.text for note in found.notes)


def test_a_decision_from_another_session_is_recalled_when_it_bears_on_the_task(log):
    decide(log, "d1", "Store money as integer cents", why="floats drift")
    decide(log, "d2", "发票编号必须连续")
    log.store.move("earlier", archived=True)
    assert "Store money as integer cents Why: floats drift" in recalled("add a money column")
    assert "d2" in recalled("修改发票编号")
    assert recalled("add a logo") == ""


def test_a_decision_about_a_file_is_recalled_for_that_file_and_not_for_others(log):
    decide(log, "d1", "Retries use a fixed delay", paths=["billing/**"])
    assert "d1" in recalled("rename things", files=["billing/tax.py"])
    assert recalled("retry the upload", files=["media/upload.py"]) == ""


def test_another_roles_decision_needs_more_in_common(log):
    decide(log, "d1", "Tables have striped rows", role="core/frontend")
    assert "d1" in recalled("add a table", roles=["core/frontend"])
    assert recalled("add a table", roles=["core/database"]) == ""
    assert "d1" in recalled("count the striped table rows", roles=["core/database"])


def test_a_superseded_decision_stays_out(log):
    decide(log, "d1", "Queue mail in Redis")
    decide(log.of("later"), "d2", "Use the outbox table", supersedes=["d1"])
    assert recalled("queue mail in Redis") == ""


def test_at_most_five_are_recalled_and_the_closest_is_first(log):
    decide(log, "closest", "Invoices carry a currency")
    for number in range(60):
        decide(log, f"d{number}", f"Invoices have field{number}")
    lines = recalled("show the invoice currency").splitlines()
    assert "closest" in lines[0]
    assert len(lines) <= 5


def test_a_subject_with_many_decisions_is_still_recalled(log):
    for number in range(60):
        decide(log, f"d{number}", f"Invoices have field{number}")
    assert len(recalled("print an invoice").splitlines()) == 5


def test_an_outcome_is_recalled_by_its_words_or_files(log):
    finish(log, "t1", "speed up the export", "Caching did not help.", "BLOCKED", ["report/csv.py"])
    assert 'speed up the export", ended BLOCKED. Caching did not help.' in recalled("the export times out")
    assert "t1" in recalled("rename things", files=["report/csv.py"])
    assert recalled("fix the logo") == ""


def test_a_note_reaches_a_teammate_who_has_no_logs(repo, log):
    body = "## Context\n\nLong story.\n\n## Decision\n\nWe keep one table.\n"
    written = repo.run("note", "Outbox: yes #1", "-", "--path", "mail/{a,b}/**", "--json", stdin=body).json
    repo.commit()
    assert repo.git("ls-files") == written["path"]
    shutil.rmtree(repo.root / ".conductor/state", ignore_errors=True)
    line = f"- Decision {written['path']}: Outbox: yes #1. We keep one table."
    assert recalled("drain the outbox") == recalled("tidy", files=["mail/a/send.py"]) == line


def test_a_note_supersedes_notes_and_logged_decisions_and_never_overwrites(repo, log):
    decide(log, "d1", "Queue in memory")
    first = repo.run("note", "Queue", "In Redis.", "--supersedes", "d1", "--json").json
    second = repo.run(
        "note", "Queue", "In SQL.", "--kind", "design", "--supersedes", first["path"], "--json"
    ).json
    assert "In Redis." in repo.read(first["path"])
    assert recalled("the queue") == f"- Design {second['path']}: Queue. In SQL."
    assert "did you mean" in repo.run("note", "A", "B", "--supersedes", second["id"][:-1]).err


@pytest.mark.parametrize(
    "text", ["---\nstatus: Superseded\n---\n# Queue\n", "# Queue\n## Status\nDeprecated\n"]
)
def test_a_record_that_was_retired_by_hand_stays_out(repo, text):
    repo.write(".conductor/decisions/0001-queue.md", text)
    assert recalled("the queue") == ""


def test_a_broken_record_is_reported_and_the_others_still_serve(repo):
    repo.write(".conductor/decisions/good.md", "\ufeff# Queue\r\n\r\nIn Redis.\r\n")
    repo.write(".conductor/decisions/bad.md", "---\nformat: 1\n# Queue\n")
    assert recalled("the queue") == "- Decision .conductor/decisions/good.md: Queue. In Redis."
    assert [problem.cause for problem in Conductor.load().lint()] == ["the frontmatter is never closed"]


def test_a_note_holds_no_secret_and_is_not_written_through_a_link(repo, log, tmp_path):
    path = repo.run("note", "../Key", "AKIA" + "A" * 16, "--json").json["path"]
    assert "[redacted AWS key]" in repo.read(path)
    (repo.root / ".conductor/decisions").rename(tmp_path / "outside")
    (repo.root / ".conductor/decisions").symlink_to(tmp_path / "outside")
    assert repo.run("note", "Title", "Body").code == 2
    assert repo.run("note", "Title", " ").code == 2
