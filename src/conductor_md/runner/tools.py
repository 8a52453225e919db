"""The tools of the API executor. A docstring here is what the model is told of the tool."""

import inspect
import os
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from conductor_md.governance.decision import Decision
from conductor_md.project.errors import ConductorError, FileError
from conductor_md.project.files import read_text, write_atomically
from conductor_md.project.paths import inside
from conductor_md.project.root import Project
from conductor_md.project.secrets import load_secrets
from conductor_md.project.trust import is_trusted
from conductor_md.runner.executors import Job
from conductor_md.tasks import actions
from conductor_md.tasks.evidence import verify
from conductor_md.verify import process

Tool = Callable[..., Any]


class Stopped(Exception):
    """A gate does not allow the call."""

    def __init__(self, decision: Decision) -> None:
        self.decision = decision


class Tools:
    def __init__(self, job: Job, limits: Mapping[str, int], own: Sequence[Tool]) -> None:
        self._job, self._limits, self._own = job, limits, own
        self._workspace, self._root = job.workspace, job.workspace.root
        self._secrets = load_secrets(job.workspace.project)

    def offered(self) -> list[Tool]:
        """Those that fit the step's mode and its role's `tools`."""
        task = self._workspace.task(self._job.task)
        allowed = self._job.planner.registry.role(task.roles[0]).tools
        if allowed == ():
            return []
        tools: list[Tool] = [self.read, self.search, self.run_tests, self.git]
        if allowed is None or any(name.lower().startswith(("bash", "shell", "*")) for name in allowed):
            tools.append(self.shell)
        if not self._job.read_only:
            tools += [self.write, self.edit]
            tools += [self.answer_questions] * (self._workspace.rules(task.profile).questions != "off")
        return tools + [tool for tool in self._own if not self._job.read_only or _only_reads(tool)]

    def clear(self, tool: Tool, arguments: Mapping[str, Any]) -> None:
        """Put a project's own tool to the gates, by its `command` and `path` arguments."""
        if tool in self._own:
            command, path = arguments.get("command"), None if _only_reads(tool) else arguments.get("path")
            self._gate(command and str(command), [str(path)] if path else [], Path.cwd())

    def shorten(self, output: str) -> str:
        """*output* without secrets. Of a long one, the lines that tell of failure and the last ones."""
        output, limit = self._secrets.redact(output), self._limits["output-characters"]
        if len(output) <= limit:
            return output
        path = self._job.scratch.with_suffix(f".{os.urandom(3).hex()}.txt")
        write_atomically(path, output.encode(errors="replace"))
        summary = process.summarise(output, keep=max(limit // 500, 2))
        return f"{summary}\n[The whole output is in {inside(self._root, path)}]"

    def read(self, path: str, line: int = 1) -> str:
        """Read a text file of the project, from the given line on. A long file comes in pages."""
        lines = self._secrets.redact(read_text(self._readable(path))).splitlines(keepends=True)
        room, page = self._limits["output-characters"] * 9 // 10, ""
        for number, text in enumerate(lines[max(line, 1) - 1 :], max(line, 1)):
            if page and len(page) + len(text) > room:
                return f"{page}[Go on at line {number}, of {len(lines)}]"
            page += text[:room]
        return page

    def search(self, pattern: str = "", path: str = ".") -> str:
        """Find the lines that match an extended regular expression. Without a pattern, list the files."""
        folder = str(self._readable(path))
        if not pattern:
            return self._run(["git", "ls-files", "--cached", "--others", "--exclude-standard", "--", folder])
        output = self._run(["git", "grep", "--untracked", "--null", "-nIE", "-e", pattern, "--", folder], 1)
        hits = (line.split("\0") for line in output.splitlines())
        return "\n".join(":".join(hit) for hit in hits if not self._secrets.is_secret_file(hit[0]))

    def write(self, path: str, content: str) -> str:
        """Create a file, or replace all of it."""
        self._gate(None, [path])
        write_atomically(Path(os.path.realpath(self._root / os.path.expanduser(path))), content)
        return f"Wrote {path}."

    def edit(self, path: str, old: str, new: str) -> str:
        """Replace a piece of text that occurs exactly once in a file."""
        read_text(file := self._readable(path))  # refuses what is too large, or no text
        text = file.read_bytes().decode()
        if "\r\n" in text:
            old, new = (piece.replace("\r\n", "\n").replace("\n", "\r\n") for piece in (old, new))
        if not old or text.count(old) != 1:
            raise ConductorError(f"the old text occurs {text.count(old)} times in {path}, and not once")
        return self.write(str(inside(self._root, file)), text.replace(old, new))

    def run_tests(self) -> str:
        """Run the project's tests."""
        results = verify(self._workspace, self._job.task, checks=["tests"]).results
        return "\n".join(f"{result.outcome}\n{result.summary}".strip() for result in results)

    def git(self, arguments: list[str]) -> str:
        """Run git with these arguments."""
        self._gate(shlex.join(["git", *arguments]), [])
        return self._run(["git", *arguments])

    def shell(self, command: str) -> str:
        """Run a shell command in the project's root. It gets no input."""
        self._gate(command, [])
        return self._run(command)

    def answer_questions(self, need: str, risk: str, owner: str, approver: str = "") -> str:
        """Answer the three questions that a gate asks before sensitive work."""
        answers = {"need": need, "risk": risk, "owner": owner, "approver": approver}
        decision = actions.answer(self._workspace, **answers, task=self._job.task)
        if not decision.allowed and decision.key not in self._workspace.task(self._job.task).cleared:
            raise Stopped(decision)
        return "The questions are answered."

    def _gate(self, command: str | None, writes: Sequence[str], cwd: Path | None = None) -> None:
        if not (
            decision := actions.gate(self._workspace, command, writes=writes, cwd=cwd, task=self._job.task)
        ).allowed:
            raise Stopped(decision)

    def _readable(self, path: str) -> Path:
        if (name := inside(self._root, path)) is None or self._secrets.is_secret_file(name):
            raise ConductorError(f"{path} is outside the project, or holds secrets")
        return self._root / name

    def _run(self, command: str | list[str], quiet_code: int = 0) -> str:
        env = {k: v for k, v in process.environment(self._root).items() if not k.startswith("ANTHROPIC_")}
        env |= {"CONDUCTOR_SESSION": self._workspace.log.session, "CONDUCTOR_TASK": self._job.task}
        log = self._job.scratch.with_suffix(".log")
        ended = process.run(command, self._root, env, self._limits["command-seconds"], log)
        output = process.read_log(log)
        log.unlink()
        return (
            output
            if ended.code in (0, quiet_code)
            else f"{output}\n[{ended.why or f'exit code {ended.code}'}]"
        )


def project_tools(project: Project) -> list[Tool]:
    """Each public function with a docstring in `.conductor/tools/*.py`."""
    tools: list[Tool] = []
    for path in map(project.followed, sorted(p for top in project.own("tools") for p in top.glob("*.py"))):
        if not is_trusted(project, source := path.read_bytes()):
            raise FileError(path, 1, "you have not accepted this file", "read it, then run `conductor trust`")
        module = ModuleType(f"conductor_tools_{path.stem}")
        module.__file__, sys.modules[module.__name__] = str(path), module
        try:
            exec(compile(source, path, "exec"), vars(module))  # the very bytes that were accepted
        except Exception as error:  # noqa: BLE001
            raise FileError(
                path, getattr(error, "lineno", 1), f"it does not load ({error!r})", "mend it"
            ) from None
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__ and function.__doc__ and not name.startswith("_"):
                if hasattr(Tools, name) or name in [tool.__name__ for tool in tools]:
                    raise FileError(path, function.__code__.co_firstlineno, f"{name} is taken", "rename it")
                tools.append(function)
    return tools


def _only_reads(tool: Tool) -> bool:
    return bool(getattr(tool, "read_only", False))
