"""A Markdown-first role registry and router for IDE agents.

The names in `__all__` are the public API. They are imported on first use, so a hook pays for none.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from conductor_md.bundle.route import Bundle, Route
    from conductor_md.conductor import Conductor
    from conductor_md.governance.decision import Decision
    from conductor_md.project.errors import ConductorError, Problem
    from conductor_md.registry.model import Role, Workflow
    from conductor_md.routing.selection import Choice

__version__ = "0.1.0"
__all__ = [
    "Bundle",
    "Choice",
    "Conductor",
    "ConductorError",
    "Decision",
    "Problem",
    "Role",
    "Route",
    "Workflow",
]

_HOMES = {
    "Bundle": "bundle.route",
    "Choice": "routing.selection",
    "Conductor": "conductor",
    "ConductorError": "project.errors",
    "Decision": "governance.decision",
    "Problem": "project.errors",
    "Role": "registry.model",
    "Route": "bundle.route",
    "Workflow": "registry.model",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__(f"{__name__}.{_HOMES[name]}", fromlist=[name]), name)
