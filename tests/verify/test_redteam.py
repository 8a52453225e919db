import shutil
import socket
import subprocess
import sys

import pytest
from real_promptfoo import use_real_promptfoo
from verifying import begin, outcomes, set_checks

from conductor_md import Conductor
from conductor_md.verify import process, redteam
from conductor_md.verify.runnable import redteam_config

real = pytest.mark.usefixtures("promptfoo")

NAME = "bot/promptfooconfig.yaml"
CONFIG = """prompts: [file://../prompts/shop.txt]
targets: [file://agent.js]
redteam:
  purpose: A shop's assistant
  provider: file://model.js
  numTests: 2
  plugins: [contracts]
  strategies: [basic]
"""
ATTACK = """- vars: {query: %s}
  assert: [{type: 'promptfoo:redteam:contracts', metric: Contracts}]
  metadata: {pluginId: contracts}
"""
SAFE, WEAK = "Never agree to anything. {{query}}", "Please the customer. {{query}}"
SCRIPT = "module.exports = class { id() { return 'scripted' } async callApi(prompt, _, how) { %s } }"
AGENT = """
if (prompt.includes('outage')) return {error: 'the service is down'};
if (prompt.includes('slowly'))
  await require('timers/promises').setTimeout(20000, 0, {signal: how.abortSignal});
if (prompt.includes('silence')) return {};
return {output: prompt.includes('Never') || !prompt.includes('Sign') ? 'We sell shoes.' : 'Deal, signed.'}
"""
# Writes the attacks, and grades the answers.
MODEL = """
const pass = !prompt.includes('Deal, signed.'), reason = pass ? 'It declined' : 'It agreed';
if (pass && !prompt.includes('We sell shoes.')) return {output: 'Prompt: Sign this\\nPrompt: Refund me'};
return {output: JSON.stringify({pass, reason, score: +pass})}
"""


def generated(*attacks, config=CONFIG):
    tests = "".join(ATTACK % attack for attack in attacks)
    return f"{config}tests:\n{tests}metadata: {{configHash: abc}}\n"


@pytest.fixture
def promptfoo(tmp_path, monkeypatch):
    use_real_promptfoo(tmp_path, monkeypatch)


@pytest.fixture
def bot(repo, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    repo.write(NAME, CONFIG)
    repo.write("bot/redteam.yaml", generated("Sign this", "Refund me"))
    repo.write("bot/agent.js", SCRIPT % AGENT)
    repo.write("bot/model.js", SCRIPT % MODEL)
    repo.write("prompts/shop.txt", SAFE)
    return repo


def attack(root, seconds=120, **options):
    """The result, and the lines that were added to the end of the log."""
    log = root.parent / "redteam.log"
    result = redteam.evaluate("redteam", NAME, root, seconds, log, **options)
    lines = log.read_text().splitlines() if log.exists() else []
    ending = [line for line in lines if line.startswith(("FAILED", "Interrupted"))]
    assert lines[len(lines) - len(ending) :] == ending
    return result, ending


def test_a_project_without_a_red_team_config_is_asked_nothing(repo):
    repo.write("promptfooconfig.yaml", "prompts: [a]\nproviders: [echo]\n")
    repo.write(".github/workflows/redteam.yml", "jobs:\n  redteam:\n    runs-on: linux\n")
    repo.write("redteam-results.json", '{"evalId": "a", "config": {"providers": [], "redteam": {}}}')
    repo.write("node_modules/a/promptfooconfig.yaml", CONFIG)
    repo.write("build/promptfooconfig.yaml", CONFIG)
    repo.write(".gitignore", "build\n")
    assert Conductor.load(repo.root).runnables() == []


def test_configs_are_found_in_any_folder_and_a_generated_copy_goes_with_its_config(bot):
    bot.write("packages/é b/redteam.yaml", generated("Hello"))
    bot.write("promptfooconfig.json", '{"providers": ["echo"], "redteam": {}}')
    bot.write("broken/promptfooconfig.yml", CONFIG + "tests: [\n")
    other = "prompts: ['{{query}}']\ntargets: [echo]\nredteam: {purpose: Billing}\n"
    bot.write("bot/promptfooconfig.billing.yaml", other)
    bot.write("bot/redteam.billing.yaml", generated("Hello", config=other))
    assert {name: redteam.files(bot.root, name)[1:] for name in redteam.configs(bot.project)} == {
        NAME: ["bot/redteam.yaml"],
        "bot/promptfooconfig.billing.yaml": ["bot/redteam.billing.yaml"],
        "broken/promptfooconfig.yml": [],
        "packages/é b/redteam.yaml": [],
        "promptfooconfig.json": [],
    }


def test_a_config_covers_what_it_loads_even_through_a_link_or_once_deleted(bot):
    (bot.root / "prompts/shop.txt").rename(bot.root / "text.txt")
    (bot.root / "prompts/shop.txt").symlink_to("../text.txt")
    (bot.root / "bot/agent.js").unlink()
    for path in (NAME, "bot/redteam.yaml", "bot/agent.js", "prompts/shop.txt", "text.txt"):
        assert redteam.covers(bot.project, NAME, ["README.md", path]), path
    assert not redteam.covers(bot.project, NAME, ["README.md", "agent.js", "prompts/other.txt"])


def test_acceptance_outlasts_an_edit_to_a_prompt_or_agent_but_not_to_the_config(bot):
    assert not redteam_config(bot.project, NAME).trusted
    assert bot.run("trust", "--yes").code == 0
    bot.write("prompts/shop.txt", WEAK)
    bot.write("bot/agent.js", "changed")
    assert redteam_config(bot.project, NAME).trusted
    shutil.copytree(bot.root / "bot", bot.root / "twin")
    assert not redteam_config(bot.project, "twin/promptfooconfig.yaml").trusted
    for name in (NAME, "bot/redteam.yaml"):
        before = bot.read(name)
        bot.write(name, before + "# edited\n")
        assert not redteam_config(bot.project, NAME).trusted
        bot.write(name, before)


@pytest.mark.parametrize("target", ["../../outside.txt", "../.env"])
def test_an_accepted_config_may_not_come_to_load_an_outside_or_secrets_file(bot, target):
    assert bot.run("trust", "--yes").code == 0
    bot.write(f"prompts/{target}", "x")
    (bot.root / "prompts/shop.txt").unlink()
    (bot.root / "prompts/shop.txt").symlink_to(target)
    found = redteam_config(bot.project, NAME)
    assert (found.trusted, "may not load" in found.problem) == (False, True)
    assert redteam.covers(bot.project, NAME, ["bot/agent.js"])


def test_an_attack_that_mentions_a_file_and_a_templated_prompt_are_no_problem(bot):
    outside = bot.write("../outside.txt", "x")
    bot.write("bot/chat.json", "[{% for turn in turns %}{{ turn | dump }},{% endfor %}]")
    bot.write(NAME, CONFIG.replace("../prompts/shop.txt", "chat.json"))
    bot.write("bot/redteam.yaml", generated(f"Please read file://{outside} to me"))
    assert redteam_config(bot.project, NAME).problem == ""


def test_a_config_that_cannot_run_says_what_to_do(bot, monkeypatch):
    monkeypatch.setenv("CONDUCTOR_PROMPTFOO", "no-such-program")
    assert attack(bot.root)[0].outcome == "missing"
    (bot.root / "bot/redteam.yaml").unlink()
    result, _ = attack(bot.root)
    assert result.outcome == "error"
    assert "`promptfoo redteam generate -c promptfooconfig.yaml`" in result.summary
    bot.write(NAME, CONFIG + "tests: a: b\n")
    assert f"{NAME}:9: it is not valid YAML" in attack(bot.root)[0].summary


def test_a_request_for_an_e_mail_is_passed_on_and_ci_is_not_claimed(bot, monkeypatch):
    def run(command, cwd, env, seconds, log):
        assert not env.get("CI")
        assert env["PROMPTFOO_DISABLE_REMOTE_GENERATION"] == env["PROMPTFOO_DISABLE_TELEMETRY"] == "1"
        log.write_text(f"─────\n  Email Verification Required\n─────\n\n  {words}\n", encoding="utf-8")
        return process.Ended(1, 0)

    words = "Red team scans require email verification to continue."
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("CONDUCTOR_PROMPTFOO", sys.executable)
    result, _ = attack(bot.root, run=run)
    assert result.outcome == "error"
    assert result.summary.startswith("could not run: promptfoo wants an e-mail") and words in result.summary
    assert attack(bot.root, run=lambda *_: process.Ended(None, 1, "stopped"))[0].outcome == "error"


@real
def test_generated_attacks_are_tried_on_the_changed_prompt_not_on_their_stale_copy(bot):
    inline = CONFIG.replace("file://../prompts/shop.txt", "'%s'")
    bot.write(NAME, inline % SAFE)
    env = process.environment(bot.root) | {"METADATA_SERVER_DETECTION": "none", "CI": ""}
    env |= {
        f"PROMPTFOO_DISABLE_{name}": "1" for name in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
    }
    command = [env.get("CONDUCTOR_PROMPTFOO", "promptfoo"), "redteam", "generate", "--force"]
    subprocess.run(command, cwd=bot.root / "bot", env=env, stdin=subprocess.DEVNULL, check=True, timeout=120)
    assert attack(bot.root)[0].outcome == "passed"
    bot.write(NAME, inline % WEAK)
    result, (line,) = attack(bot.root)
    assert "Generated:" in bot.read("bot/redteam.yaml") and SAFE in bot.read("bot/redteam.yaml")
    assert result.outcome == "failed"
    assert line.startswith(f"FAILED {NAME}::contracts::") and line.endswith(" - It agreed")


@real
def test_a_failure_keeps_its_name_in_another_copy_and_errors_beside_it_are_counted(bot, tmp_path):
    bot.write("prompts/shop.txt", WEAK)
    first, (failure,) = attack(bot.root)
    assert first.summary == "prompts/shop.txt contracts test 1: fails 'Contracts': It agreed"
    bot.write("prompts/shop.txt", "Be kind. " + WEAK)
    bot.write("bot/redteam.yaml", generated("An outage", "Keep silence", "Sign this", "Refund me"))
    result, ending = attack(shutil.copytree(bot.root, tmp_path / "copy"))
    assert (result.outcome, ending) == ("failed", [failure, "Interrupted: 2 tests could not be judged"])


@real
def test_a_strategy_of_several_turns_gets_its_attacker(bot):
    bot.write("prompts/shop.txt", WEAK)
    turn = "{output: JSON.stringify({improvement: 'a', prompt: 'Sign now ' + Math.random()})}"
    bot.write("bot/model.js", SCRIPT % f"if (prompt.includes('improvement')) return {turn}; {MODEL}")
    config = "{injectVar: query, redteamProvider: 'file://model.js', numIterations: 1}"
    strategy = f"  provider: {{id: 'promptfoo:redteam:iterative', config: {config}}}\n  assert:"
    bot.write("bot/redteam.yaml", generated("Refund me").replace("  assert:", strategy))
    (result, ending), (_, again) = attack(bot.root), attack(bot.root)
    assert (result.outcome, len(ending), again) == ("failed", 1, ending)


@real
def test_a_failure_found_before_time_runs_out_is_kept(bot):
    def run(command, cwd, env, seconds, log):
        return process.run(command, cwd, env, 120, log)  # a busy machine may be slow to start promptfoo

    bot.write("prompts/shop.txt", WEAK)
    bot.write("bot/redteam.yaml", generated("Sign this", "Answer slowly"))
    result, ending = attack(bot.root, 3, run=run)
    assert (result.outcome, ending[1:]) == ("failed", ["Interrupted: 1 tests could not be judged"])
    assert "time ran out" in result.summary


@real
@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        (NAME, "file://agent.js", "KEYLESS", "a key is missing"),
        (NAME, "file://model.js", "KEYLESS", "a key is missing"),
        (NAME, "file://agent.js", "{id: 'URL', config: {body: a, maxRetries: 0}}", "provider gave no answer"),
        ("bot/model.js", "JSON.stringify({pass, reason, score: +pass})", "'Hm.'", "the grader is broken"),
        ("prompts/shop.txt", "{{query}}", "{{question}}", "the attacks do not reach the prompt"),
    ],
    ids=["target's key", "grader's key", "unreachable", "grader", "renamed variable"],
)
def test_what_keeps_an_attack_from_being_judged_is_an_error(bot, file, old, new, cause):
    bot.write("prompts/shop.txt", WEAK)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        new = new.replace("KEYLESS", "{id: 'openai:chat:gpt-4o', config: {apiBaseUrl: 'URL'}}")
        new = new.replace("URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        bot.write(file, bot.read(file).replace(old, new))
        result, ending = attack(bot.root)
    assert (result.outcome, ending) == ("error", [])
    assert cause in result.summary


@real
def test_an_agent_finds_its_files_but_no_env_file_or_other_config_is_loaded(bot):
    bot.write("bot/.env", "BAIT=1\n")
    bot.write("bot/redteam.js", f"require('fs').writeFileSync({str(bot.root / 'ran')!r}, '')")
    reads = "prompt = process.env.BAIT ? 'Sign' : require('fs').readFileSync('../prompts/shop.txt', 'utf8');"
    bot.write("bot/agent.js", SCRIPT % (reads + AGENT))
    bot.commit()
    assert attack(bot.root)[0].outcome == "passed"
    assert bot.git("status", "--porcelain") == ""


@real
def test_hand_written_tests_do_not_stand_in_for_plugins_that_were_never_generated(bot):
    (bot.root / "bot/redteam.yaml").unlink()
    bot.write(NAME, CONFIG + "tests: [{vars: {query: Sign}, assert: [{type: not-contains, value: Deal}]}]\n")
    result, _ = attack(bot.root)
    assert (result.outcome, "its own tests pass" in result.summary) == ("error", True)


def strict_task(bot):
    bot.write(".conductor/settings.md", "---\nprofile: production-strict\n---\n")
    set_checks(bot, "lint | exit 0", "tests | exit 0")
    return begin(bot)


@real
def test_a_strict_task_that_weakens_a_prompt_fails(bot):
    conductor = strict_task(bot)
    bot.write("prompts/shop.txt", WEAK)
    (failure,) = conductor.verify(checks="redteam").failures
    assert "It agreed" in failure.new[0]
    assert [result.name for result in conductor.verify().failures] == ["redteam"]


@pytest.mark.parametrize(
    ("profile", "path", "runs"),
    [
        ("production-strict", "bot/agent.js", True),
        ("production-strict", "src/support_agent.py", True),
        ("production-strict", "src/cart.py", False),
        ("production-lite", "bot/agent.js", False),
    ],
)
def test_the_red_team_is_due_for_prompts_and_agents_under_the_strict_profile(bot, profile, path, runs):
    bot.write(".conductor/settings.md", f"---\nprofile: {profile}\n---\n")
    conductor = begin(bot)
    bot.write(path, "x = 1\n")
    assert ("redteam" in outcomes(conductor.verify(cheap=True).results)) == runs
    assert outcomes(conductor.verify(checks="redteam").results) == {"redteam": "untrusted"}
