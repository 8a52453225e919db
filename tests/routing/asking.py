from conductor_md import Conductor

HEADER = "| Keywords | Paths | Role | Fallback | Workflow | Context |\n|---|---|---|---|---|---|\n"
RULES = ".conductor/business/ROUTING.md"


def rules(repo, *rows):
    """The first row is on line 3."""
    return repo.write(RULES, HEADER + "".join(f"{row}\n" for row in rows))


def route(task, **choices):
    return Conductor.load().route(task, **choices)


def roles(task, **choices):
    return names(route(task, **choices))


def names(found):
    return [role.id.removeprefix("core/") for role in found.roles]
