"""Describing the public interface of the installed package, in the form of interface.json."""

import inspect

import conductor_md
from conductor_md.runner import api

TYPES = {bool: "bool", int: "number", float: "number", str: "text", list: "list", dict: "object"}
FILES = {
    ".conductor/registry/cases.md": "| Task | Role |\n|---|---|\n| add a voucher page | docs |\n",
    "library/baker.md": "---\nname: Baker\ndescription: Bakes bread.\nfallback: nobody\n---\n\nBake.\n",
}
# In order: each acts on what those before it left. Words in braces are ids of the stored project.
COMMANDS = """
route voucher
route --explain --role backend --profile production-lite change the login password check
bundle add a voucher page
roles
roles --workflows
show core/docs
show core/tdd
map cart
eval
lint --library library
cards --check --library library
library list
doctor
init --dry-run --host aider
uninstall --dry-run
trust
status --session chat
intervene
session list
cost
log --session chat --last 1
log --verify
report --session chat
gate command rm --session chat
gate write .conductor/settings.md --session early
deny {waiting request}
approve {waiting request}
rollback --task {open task} --dry-run
verify --task {open task}
finish --task {open task}
run announce again --dry-run
next {run}
run {run} --cancel
session start --session new
start work --role backend --criterion file:README.md --session new
role backend
gate answer --need a --risk b --owner c --session new
decide cents --session new
note title body
override --role docs --why fits --session new
handoff --to tester --state built --file README.md --criterion file:NEWS.md --session new
resume --session new
propose insight
accept
incident open outage --session new
incident list
session end --session new
session archive --days 0
pause
level
"""


def parameters(function):
    """Each as `name` or `name=default`, after "* " if keyword-only and after "/ " if positional-only."""
    marks = {inspect.Parameter.KEYWORD_ONLY: "* ", inspect.Parameter.POSITIONAL_ONLY: "/ "}
    found = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    return [marks.get(each.kind, "") + str(each.replace(annotation=each.empty)) for each in found]


def names():
    """Each public name and member, with its parameters if it is to be called."""
    found = {}
    for module in (conductor_md, api):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            is_record = inspect.isclass(value) and issubclass(value, tuple)
            found[path] = parameters(value) if is_record or inspect.isfunction(value) else None
            inherited = {*dir(tuple), *dir(Exception), *getattr(value, "_fields", ())}
            for member in dir(value) if inspect.isclass(value) else ():
                if not member.startswith("_") and member not in inherited:
                    item = getattr(value, member)
                    found[f"{path}.{member}"] = parameters(item) if callable(item) else None
    return found


def tuples(value, path):
    """The fields of each named tuple in a result, by where it lies."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        yield path, list(value._fields)
        for name, item in zip(value._fields, value, strict=True):
            yield from tuples(item, f"{path}.{name}")
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tuples(item, f"{path}[]")


def results(project):
    """Call each method and function that gives named tuples."""
    project.write(FILES)
    ids, found = project.facts["ids"], {}
    conductor = conductor_md.Conductor.load(
        project.root, libraries=[project.root / "library"], session="chat"
    )

    def call(name, /, *arguments, **options):
        if name.startswith("api."):
            value = getattr(api, name.removeprefix("api."))(conductor, *arguments, **options)
        else:
            value = getattr(conductor, name)(*arguments, **options)
        found.update(tuples(value, f"{name}()"))
        return value

    for name in ("roles", "workflows", "lint", "check_cards", "libraries", "evaluate", "runnables"):
        call(name)
    for name in ("status", "waiting", "events", "cost", "sessions", "verify", "resume"):
        call(name)
    for name in ("route", "bundle", "explain"):
        call(name, "change the login password check of the voucher page", profile="production-lite")
    call("find", "core/docs")
    call("map", "cart")
    call("plan_rollback", ids["open task"])
    call("deny", ids["waiting request"], by="user")
    call("approve", ids["waiting request"], by="user")
    call("gate", "git push --force")
    call("finish")
    call("start", "count the stock", roles=["backend"], criteria=["file: README.md"])
    call("load_role", "backend")
    call("answer", need="a", risk="b", owner="c")
    call("override", roles=["docs"], why="it fits", by="user")
    call("hand_off", "tester", state="built", files=[], constraints=[], criteria=["file: NEWS.md"])
    call("verify")
    call("accept", conductor.propose("Stock is counted daily."), by="user")
    call("resolve_incident", conductor.open_incident("outage"), by="user")
    call("record_usage", "claude", project.root / "no-transcript.jsonl")
    call("api.dry_run", "announce", {"task": "again"})
    call("api.resume", ids["run"])
    call("api.cancel", ids["run"])
    run = call("api.run", "announce", {"task": "again"}).run
    for name in ("NEWS.md", "SUMMARY.md"):
        project.write({name: "It counts.\n"})
        call("api.next_step", "Wrote it.", run=run)
    call("api.next_step", "Verdict: reject\n- [correctness] NEWS.md has no date", run=run)
    call("add_library", str(project.root / "library"), name="ours")
    call("sync_library", "ours")
    log = project.root / ".conductor/state/sessions/chat.jsonl"
    log.write_bytes(log.read_bytes().replace(b"a week", b"a month"))
    call("verify_log")
    return found


def fields(value, path=""):
    """Each field in a JSON value, by where it lies, with its type."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield f"{path}.{name}", TYPES.get(type(item), "null")
            yield from fields(item, f"{path}.{name}")
    elif isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")


def answers(project):
    """The fields that each of COMMANDS prints with --json."""
    project.write(FILES)
    ids, found = project.facts["ids"], {}
    for command in COMMANDS.strip().splitlines():
        _, lines = project.run(*command.format_map(ids).split())
        pairs = [pair for line in lines for pair in fields(line)]
        found[command] = dict(pairs) | {path: kind for path, kind in pairs if kind != "null"}
    return found
