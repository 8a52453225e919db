import pytest

from conductor_md.project.secrets import load_secrets
from conductor_md.project.settings import load_settings
from conductor_md.project.trust import distrust, is_trusted, trust

SETTINGS = ".conductor/settings.md"
SECRETS = ".conductor/governance/secrets.md"


def test_settings_take_any_letter_case(repo):
    repo.write(SETTINGS, "\ufeff---\r\nProfile: MVP \r\nSemantic: Yes # slower\r\n---\r\n")
    settings = load_settings(repo.project)
    assert (settings.profile, settings.semantic, settings.problem) == ("mvp", True, None)


def test_the_last_valid_settings_apply_until_the_file_is_mended(repo):
    repo.write(SETTINGS, "---\nprofile: production\n---\n")
    load_settings(repo.project)
    for broken, remedy in (("profil: mvp", "did you mean 'profile'?"), ("budget: no", "choose from")):
        repo.write(SETTINGS, f"---\n{broken}\n---\n")
        for settings in (load_settings(repo.project), load_settings(repo.project)):
            assert (settings.profile, settings.problem.line) == ("production", 2)
            assert remedy in settings.problem.remedy
    repo.write(SETTINGS, "---\nprofile: mvp\n---\n")
    mended = load_settings(repo.project)
    assert (mended.profile, mended.problem) == ("mvp", None)


def test_the_kits_policy_applies_when_the_projects_was_never_valid(repo):
    repo.write(SECRETS, "| Kind | Pattern |\n|---|---|\n| odd | `(` |\n")
    secrets = load_secrets(repo.project)
    assert (secrets.is_secret_file(".env"), secrets.problem.line) == (True, 3)


@pytest.mark.parametrize("garbage", [b"", b"\xff\0", b"[]", b"null", b'{"stamps": 1}'])
def test_a_damaged_cache_is_rebuilt(repo, monkeypatch, tmp_path, garbage):
    monkeypatch.setenv("CONDUCTOR_CACHE_DIR", str(tmp_path / "cache"))
    repo.write(SETTINGS, "---\nprofile: mvp\n---\n")
    before = load_settings(repo.project)
    [entry] = (tmp_path / "cache").iterdir()
    entry.write_bytes(garbage)
    assert load_settings(repo.project) == before


def test_secrets_files_are_told_from_their_templates(repo):
    secret = [".env", "api/.ENV.local", "tls/site.pem", ".ssh/config", "app.dist/.env"]
    harmless = [".env.example", "api/.env.sample", "src/keys.py", "environment.md"]
    assert list(filter(load_secrets(repo.project).is_secret_file, secret + harmless)) == secret


def test_a_project_adds_secrets_files_but_cannot_lift_the_kits(repo):
    repo.write(SECRETS, "| Kind | Files | Except |\n|---|---|---|\n| vault | vault/ | .env, vault/*.md |\n")
    names = ["vault/a.txt", ".env", "vault/README.md"]
    assert list(filter(load_secrets(repo.project).is_secret_file, names)) == names[:2]


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("use {} here", "AKIA" + "A1" * 8),
        ("use {} here", "ghp_" + "a1" * 18),
        ("postgres://app:{}@db/app", "hunter22"),
        ("password = '{}'", "hunter22"),
        ("Authorization: Bearer {}", "a1" * 12),
    ],
)
def test_redaction_takes_the_secret_and_leaves_the_rest(repo, template, secret):
    before, after = template.split("{}")
    redacted = load_secrets(repo.project).redact(template.format(secret))
    assert secret not in redacted
    assert redacted.startswith(f"{before}[redacted ")
    assert redacted.endswith(f"]{after}")


def test_talk_about_secrets_is_not_redacted(repo):
    text = "rotate the token: see task-list; password = ${DB_PASSWORD}; https://example.com:8080/a"
    assert load_secrets(repo.project).redact(text) == text


def test_trust_is_for_one_content_in_one_project_and_kept_outside_it(repo, tmp_path):
    trust(repo.project, "make test")
    assert is_trusted(repo.project, "make test")
    assert not is_trusted(repo.project, "make test ")
    assert not is_trusted(repo.project._replace(root=tmp_path), "make test")
    assert not repo.project.home.exists()
    distrust(repo.project, "make test")
    assert not is_trusted(repo.project, "make test")
