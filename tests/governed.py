from conductor_md import Conductor
from conductor_md.planning.assessment import assess


def configure(repo, **settings):
    lines = "".join(f"{key}: {value}\n" for key, value in settings.items())
    repo.write(".conductor/settings.md", f"---\n{lines}---\n")


def opened(repo, session="s", **settings):
    """A fresh `Conductor`, as each hook process has."""
    if settings:
        configure(repo, **settings)
    return Conductor.load(repo.root, session=session)


def spend(conductor, usd, measured=True):
    tokens = dict.fromkeys(("input", "output", "cache_read", "cache_write", "cache_write_1h"), 0)
    source = {"host": "claude", "model": "m", "task": None, "role": None, "price": "listed"}
    conductor.workspace.log.append("usage_recorded", {**tokens, **source, "usd": usd, "measured": measured})


def begin(conductor, text="add a footer to the page", mode="execute", **options):
    return conductor.start(text, mode=mode, checkpoint=False, **options)


def said(conductor, text, mode="execute", **options):
    """The decision of each gate that has something to say about a task."""
    return {
        gate.gate: gate.decision for gate in assess(conductor.workspace, text, mode=mode, **options).gates
    }
