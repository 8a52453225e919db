"""The public object, put together from its parts."""

from conductor_md.conductor.reporting import Reporting
from conductor_md.conductor.spending import Spending
from conductor_md.conductor.tasks import Tasks
from conductor_md.conductor.tuning import Tuning


class Conductor(Tasks, Tuning, Spending, Reporting):
    """One project's router, gates and records. Start with `Conductor.load(path)`."""
