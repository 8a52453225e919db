import json
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import assert_valid_logs
from support import CHECKOUT

from conductor_md import Conductor
from conductor_md.hosts import HOSTS
from conductor_md.hosts.usage import read_calls
from conductor_md.usage import meter

SAMPLES = CHECKOUT / "tests/samples"


def message(id, output=50, model="claude-opus-5-6", day="2026-03-01", padding=""):
    usage = {"input_tokens": 100, "output_tokens": output}
    body = {"id": id, "model": model, "usage": usage, "content": padding}
    return json.dumps({"type": "assistant", "timestamp": f"{day}T10:00:00Z", "message": body}) + "\n"


def record(path, host="claude", session="one"):
    return Conductor.load(session=session).record_usage(host, path)


def append(path, text):
    with path.open("a", newline="") as file:
        file.write(text)


def test_the_claude_sample_costs_what_claude_code_charged(repo):
    path = repo.write("t/abc.jsonl", (SAMPLES / "claude-transcript.jsonl").read_bytes())
    assert record(path).usd == pytest.approx(0.0895)
    repo.write("t/abc/subagents/agent-1.jsonl", (SAMPLES / "claude-transcript-subagent.jsonl").read_bytes())
    assert record(path) == (0.1074, 600 + 300 + 60_000 + 12_000, True)


@pytest.mark.parametrize(
    ("host", "sample", "tokens"),
    [
        ("codex", "codex-rollout", (1200, 150, 1800, 0)),
        ("gemini", "gemini-session", (1600, 280, 2400, 0)),
        ("copilot", "copilot-events", (1600, 200, 2400, 0)),
    ],
)
def test_each_sample_comes_to_its_hosts_own_totals(repo, host, sample, tokens):
    for _ in range(2):
        record(SAMPLES / f"{sample}.jsonl", host)
    (total,) = Conductor.load().cost().by_model
    assert total[3:] == tokens
    assert total.measured and total.usd > 0


def test_events_fit_their_schema(repo):
    record(SAMPLES / "claude-transcript.jsonl")
    assert_valid_logs(repo)


def test_an_older_codex_log_is_counted_from_its_running_totals(repo):
    lines = (SAMPLES / "codex-rollout.jsonl").read_text().splitlines(keepends=True)
    old = "".join(line * 2 for line in lines if "token_usage_record" not in line)
    record(repo.write("old.jsonl", old), "codex")
    (total,) = Conductor.load().cost().by_model
    assert (total.name, *total[3:]) == ("gpt-6.3-astra", 1200, 150, 1800, 0)


@pytest.mark.parametrize(("host", "sample"), [("codex", "codex-rollout"), ("gemini", "gemini-session")])
def test_reading_a_log_as_it_grows_comes_to_the_same(repo, host, sample):
    path = repo.write("t.jsonl", "")
    for line in (SAMPLES / f"{sample}.jsonl").read_text().splitlines(keepends=True):
        append(path, line)
        spend = record(path, host)
    assert spend.tokens == {"codex": 3150, "gemini": 4280}[host]


def test_the_largest_partial_output_counts_even_across_reads(repo):
    path = repo.write("t.jsonl", message("a", 1) + message("a", 7))
    assert record(path).tokens == 107
    append(path, message("a", 500) + message("a", 3))
    assert record(path)[:2] == (pytest.approx(0.0104), 600)


def test_a_half_written_line_counts_once_it_is_whole(repo):
    line = message("b")
    path = repo.write("t.jsonl", message("a") + line[:-20])
    assert record(path).tokens == 150
    append(path, line[-20:-1])
    assert record(path).tokens == 300
    append(path, "\n")
    assert record(path).tokens == 300


@pytest.mark.parametrize(("ids", "calls"), [("d", 4), ("bd", 4), ("def", 6), ("defa", 6)])
def test_a_transcript_that_is_cut_or_rewritten_adds_only_its_new_calls(repo, ids, calls):
    record(repo.write("t.jsonl", "".join(map(message, "abc"))))
    assert record(repo.write("t.jsonl", "".join(map(message, ids)))).tokens == 150 * calls


def test_what_was_read_is_not_read_again(repo, monkeypatch):
    monkeypatch.setattr(meter, "_PART_BYTES", 1000)
    path = repo.write("t.jsonl", "".join(message(f"m{n}", padding="x" * n * 20) for n in range(80)))
    assert record(path).tokens == 80 * 150
    seen = []
    monkeypatch.setattr(
        meter, "read_calls", lambda r, lines, n: seen.extend(lines) or read_calls(r, lines, n)
    )
    record(path)
    append(path, message("new"))
    assert record(path).tokens == 81 * 150
    assert seen == [message("new").encode()]


def test_a_forked_conversation_does_not_pay_for_its_history_again(repo):
    record(repo.write("t.jsonl", message("a")))
    assert record(repo.write("fork.jsonl", message("a") + message("b")), session="two").tokens == 150


def test_a_crash_after_recording_does_not_count_twice(repo, monkeypatch):
    path = repo.write("t.jsonl", message("a"))
    record(path)
    append(path, message("b"))
    with monkeypatch.context() as patch:
        patch.setattr(meter.Ledger, "count", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            record(path)
    append(path, message("c"))
    assert record(path).tokens == 450


def test_a_crash_before_recording_loses_nothing(repo, monkeypatch):
    path = repo.write("t.jsonl", message("a"))
    with monkeypatch.context() as patch:
        patch.setattr(meter, "_record", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            record(path)
    assert record(path).tokens == 150


def test_losing_the_index_does_not_count_twice(repo):
    path = repo.write("t.jsonl", message("a"))
    record(path)
    logs = repo.root / ".conductor/state/sessions"
    shutil.move(logs, repo.root / "kept")
    shutil.rmtree(logs.parent)
    shutil.copytree(repo.root / "kept", logs)
    assert record(path).tokens == 150


def test_hooks_that_run_at_once_count_each_call_once(repo):
    path = repo.write("t.jsonl", "".join(message(f"m{n}") for n in range(1200)))
    code = "from conductor_md import Conductor as S; S.load(session='one').record_usage"
    hooks = [subprocess.Popen([sys.executable, "-c", f"{code}('claude', 't.jsonl')"]) for _ in range(4)]
    assert [hook.wait() for hook in hooks] == [0] * 4
    assert record(path).tokens == 1200 * 150


def test_lines_that_are_not_understood_are_skipped(repo):
    odd = b'\xff"usage"\n["usage"]\n{"type":"assistant","message":{"usage":{"input_tokens":-5}}}\n'
    assert record(repo.write("t.jsonl", odd + message("a").replace("\n", "\r\n").encode())).tokens == 150


def test_no_transcript_or_no_reader_records_nothing(repo):
    for host, path in [
        ("claude", "missing.jsonl"),
        ("claude", "."),
        ("cursor", repo.write("t", message("a"))),
    ]:
        assert record(path, host).usd == 0
    assert not repo.project.home.exists()


KEYS = st.sampled_from(
    ["message", "usage", "payload", "data", "tokens", "input", "input_tokens", "id", "model"]
)
VALUES = st.recursive(
    st.none() | st.floats() | st.integers() | st.just("a"), lambda v: st.dictionaries(KEYS, v), max_leaves=5
)
TYPES = st.sampled_from(["assistant", "gemini", "token_usage_record", "session.usage_record"])


@given(TYPES, st.dictionaries(KEYS, VALUES))
def test_no_line_breaks_a_reader_or_gives_a_negative_count(type, fields):
    line = json.dumps({"type": type, **fields}).encode()
    logs = [host.usage for host in HOSTS.values() if host.usage]
    assert all(min(call.tokens) >= 0 for r in logs for call in read_calls(r, [line], {}))


def test_cost_totals_all_sessions_by_day_role_and_model(repo):
    Conductor.load(session="one").workspace.log.append(
        "task_started", {"task": "t1", "roles": ["core/backend"]}
    )
    record(repo.write("a.jsonl", message("a") + message("b", day="2026-03-02")))
    record(repo.write("b.jsonl", message("c", model="house-model", day="2026-03-02")), session="two")
    Conductor.load().archive_sessions(days=0)

    cost = repo.run("cost", "--json").json
    named = {key: [(t["name"], t["usd"], t["measured"]) for t in cost[key]] for key in cost if "by_" in key}
    assert (cost["usd"], cost["measured"]) == (0.00455, False)
    assert named == {
        "by_day": [("2026-03-01", 0.0014, True), ("2026-03-02", 0.00315, False)],
        "by_role": [("core/backend", 0.0028, True), (None, 0.00175, False)],
        "by_model": [("claude-opus-5-6", 0.0028, True), ("house-model", 0.00175, False)],
    }
    assert repo.run("cost", "--json", "--since", "2026-03-02").json["usd"] == 0.00315
    assert "$0.0028 in all, measured" in repo.run("cost", "--session", "one").out
    assert "in all, estimated" in repo.run("cost").out


def test_cost_in_a_new_project_says_so_and_creates_nothing(repo):
    assert repo.run("cost")[:2] == (0, "No spend is recorded yet.\n")
    assert not repo.project.home.exists()


@pytest.mark.parametrize("arguments", [("--since", "yesterday"), ("--session", "nope")])
def test_cost_refuses_bad_input(repo, arguments):
    assert repo.run("cost", *arguments).code == 2
