"""The hosts, and the files through which each one is reached."""

from typing import NamedTuple


class Hooks(NamedTuple):
    """`events` maps the host's names to Conductor's. `shape` names a handler's form in settings.py."""

    file: str
    shape: str
    events: dict[str, str]


class Mcp(NamedTuple):
    file: str
    key: str


class Host(NamedTuple):
    """`signs` are paths in a project that uses it, and `variables` are set in its agent's shell.

    The instructions go to the first of `reads` that exists, else to `instructions`, which a new file
    starts with `header`. `next_step` is what the user must do before its hooks run.
    """

    name: str
    title: str
    signs: tuple[str, ...]
    variables: tuple[str, ...]
    instructions: str
    next_step: str
    reads: tuple[str, ...] = ()
    header: str = ""
    hooks: Hooks | None = None
    mcp: Mcp | None = None
    usage: bool = False


_COMMON = {"SessionStart": "start", "UserPromptSubmit": "prompt", "PreToolUse": "tool", "Stop": "stop"}
_CLAUDE = _COMMON | {"PostToolUse": "ran", "PostToolUseFailure": "ran"}
_GEMINI = {"SessionStart": "start", "BeforeAgent": "prompt", "BeforeTool": "tool", "AfterAgent": "stop"}
_COPILOT = {"sessionStart": "start", "userPromptSubmitted": "prompt", "preToolUse": "tool"}
_COPILOT |= {"postToolUse": "ran", "preCompact": "compact", "agentStop": "stop"}
_CURSOR = {"sessionStart": "start", "beforeSubmitPrompt": "prompt", "preToolUse": "tool"}
_CURSOR |= {"beforeShellExecution": "tool", "afterShellExecution": "ran", "stop": "stop"}

HOSTS = {
    host.name: host
    for host in (
        Host(
            "claude",
            "Claude Code",
            signs=("CLAUDE.md", ".claude"),
            variables=("CLAUDECODE",),
            instructions="CLAUDE.md",
            reads=("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"),  # a new CLAUDE.md would hide AGENTS.md
            hooks=Hooks(".claude/settings.json", "claude", _CLAUDE),
            usage=True,
            next_step="restart it in the project's root folder",
        ),
        Host(
            "codex",
            "Codex",
            signs=(".codex",),
            variables=("CODEX_THREAD_ID", "CODEX_SANDBOX"),
            instructions="AGENTS.md",
            reads=("AGENTS.override.md",),
            hooks=Hooks(".codex/hooks.json", "codex", _COMMON),
            usage=True,
            next_step="restart it, trust the project and accept the hooks in /hooks, or it skips them",
        ),
        Host(
            "gemini",
            "Gemini CLI",
            signs=("GEMINI.md", ".gemini"),
            variables=("GEMINI_CLI",),
            instructions="GEMINI.md",
            hooks=Hooks(".gemini/settings.json", "gemini", _GEMINI),
            usage=True,
            next_step="restart it in the project's root folder, and trust the folder",
        ),
        Host(
            "copilot",
            "Copilot",
            signs=(
                ".github/copilot-instructions.md",
                ".github/hooks",
                ".github/instructions",
                ".github/agents",
            ),
            variables=("COPILOT_CLI",),
            instructions=".github/copilot-instructions.md",
            hooks=Hooks(".github/hooks/conductor.json", "copilot", _COPILOT),
            mcp=Mcp(".vscode/mcp.json", "servers"),
            usage=True,
            next_step="start a new chat and trust the folder, or it skips the hooks silently",
        ),
        Host(
            "cursor",
            "Cursor",
            signs=(".cursor", ".cursorrules"),
            variables=("CURSOR_AGENT", "CURSOR_TRACE_ID"),
            instructions=".cursor/rules/conductor.mdc",
            header="---\ndescription: Conductor routes and gates tasks\nalwaysApply: true\n---\n",
            hooks=Hooks(".cursor/hooks.json", "cursor", _CURSOR),
            mcp=Mcp(".cursor/mcp.json", "mcpServers"),
            next_step="trust the workspace, enable the MCP server `conductor` and start a new chat",
        ),
        Host(
            "windsurf",
            "Windsurf",
            signs=(".windsurf", ".windsurfrules", ".devin"),
            variables=(),
            instructions=".windsurf/rules/conductor.md",
            header="---\ntrigger: always_on\n---\n",
            next_step="start a new chat",
        ),
        Host(
            "opencode",
            "OpenCode",
            signs=(".opencode", "opencode.json", "opencode.jsonc"),
            variables=("OPENCODE",),
            instructions="AGENTS.md",
            reads=("AGENTS.md", "CLAUDE.md"),  # a new AGENTS.md would hide CLAUDE.md
            mcp=Mcp("opencode.json", "mcp"),
            next_step="restart it",
        ),
        Host(
            "aider",
            "Aider",
            signs=(".aider.conf.yml", ".aider.chat.history.md", ".aiderignore"),
            variables=(),
            instructions="CONVENTIONS.md",
            next_step="restart it",
        ),
    )
}
ALIASES = {"claude-code": "claude", "gemini-cli": "gemini", "vscode": "copilot", "devin": "windsurf"}
