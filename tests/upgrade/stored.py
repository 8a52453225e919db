"""A project as a release left it: kept under neutral names, put back, and used as a host uses it."""

import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from hashlib import sha256
from pathlib import Path

FIRST = Path(__file__).resolve().parent / "releases/0.1.0"
RELEASES = sorted({FIRST, *FIRST.parent.glob("[0-9]*")})
SUFFIX = ".stored"
# Each host's file of hooks, and its names for the start, a prompt, a tool call and the stop.
HOOKS = {
    "claude": (".claude/settings.json", "SessionStart UserPromptSubmit PreToolUse Stop"),
    "codex": (".codex/hooks.json", "SessionStart UserPromptSubmit PreToolUse Stop"),
    "gemini": (".gemini/settings.json", "SessionStart BeforeAgent BeforeTool AfterAgent"),
    "copilot": (".github/hooks/conductor.json", "sessionStart userPromptSubmitted preToolUse agentStop"),
    "cursor": (".cursor/hooks.json", "sessionStart beforeSubmitPrompt preToolUse stop"),
}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def files_in(folder):
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def pack(files, folder):
    """Keep *files* under names that mean nothing to git, an IDE agent, pytest or Conductor."""
    for name, content in files.items():
        write(folder / (f"/{name}".replace("/.", "/dot-")[1:] + SUFFIX), content)


def unpack(folder):
    files = files_in(folder).items()
    return {f"/{name}".replace("/dot-", "/.")[1:].removesuffix(SUFFIX): content for name, content in files}


def trust_record(root, accepted):
    """Where release 0.1.0 noted that the user accepted this command or file content."""
    name = sha256(bytes(root) + b"\0" + accepted.encode()).hexdigest()
    return Path.home() / ".local/state/conductor-md/trust" / name


def isolate(home):
    """Give a script a home, a login and a git identity that tell nothing of this machine."""
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(home), LOGNAME="user", GIT_CONFIG_NOSYSTEM="1")
    write(home / ".gitconfig", "[user]\nname = user\nemail = user@example.com\n")


def shell(command):
    return {"tool_name": "Bash", "tool_input": {"command": command}}


def edit(path):
    return {"tool_name": "Write", "tool_input": {"file_path": str(path)}}


class Project:
    def __init__(self, root):
        self.root = root
        # With no `conductor` on the hooks' PATH, only the launcher record can lead to the package.
        self._programs = root.with_name(f"{root.name}-bin")
        self._programs.mkdir(parents=True)
        for name in ("git", "grep", "sh"):
            (self._programs / name).symlink_to(shutil.which(name))
        root.mkdir()
        self.git("init", "-q")

    def git(self, *arguments):
        subprocess.run(["git", *arguments], cwd=self.root, check=True, capture_output=True)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "work")

    def write(self, files):
        for name, content in files.items():
            write(self.root / name, content)

    def files(self):
        return {name: data for name, data in files_in(self.root).items() if not name.startswith(".git/")}

    def commands(self, host, event):
        """Every form of Conductor's command for *event* in the host's file, the Windows one too."""
        file, names = HOOKS[host]
        name = dict(zip(("start", "prompt", "tool", "stop"), names.split(), strict=True))[event]
        entries = json.loads((self.root / file).read_bytes())["hooks"][name]
        handlers = [handler for entry in entries for handler in entry.get("hooks", [entry])]
        forms = [
            one.get(key, "")
            for one in handlers
            for key in ("command", "commandWindows", "bash", "powershell")
        ]
        return [form for form in forms if ".conductor/conductor" in form]

    def hook(self, host, event, session, form=0, **payload):
        """The reply of the installed command, which must end well and print no error."""
        done = subprocess.run(
            ["sh", "-c", self.commands(host, event)[form]],
            cwd=self.root,
            env=os.environ | {"PATH": str(self._programs)},
            input=json.dumps({"session_id": session, "cwd": str(self.root), **payload}),
            capture_output=True,
            encoding="utf-8",
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        return json.loads(done.stdout or "{}")


class Upgraded(Project):
    """The files of *release* on this machine, after the running package was installed in its place."""

    def __init__(self, release, root):
        import conductor_md

        super().__init__(root)
        self.facts = json.loads((release / "facts.json").read_bytes())
        self.stored, self.own = unpack(release / "project"), unpack(release / "own")
        self.write(self.stored)
        for name in self.facts["executable"]:
            (root / name).chmod(0o755)
        self.commit()
        package = Path(conductor_md.__file__).resolve().parent
        record = self.facts["launcher record"].format(python=sys.executable, package=package)
        write(root / ".git/conductor/python", record)
        for accepted, record in self.facts["trust records"].items():
            write(trust_record(root, accepted), record.format(root=root.as_uri()))

    def run(self, *arguments):
        """The exit code of a command and the JSON that it prints. The root must be the working directory."""
        from conductor_md.cli import main

        with redirect_stdout(io.StringIO()) as out:
            code = main([*arguments, "--json"])
        return code, [json.loads(line) for line in out.getvalue().splitlines()]

    def lines(self, *arguments):
        code, lines = self.run(*arguments)
        assert code == 0, (arguments, lines)
        return lines

    def json(self, *arguments):
        [answer] = self.lines(*arguments)
        return answer
