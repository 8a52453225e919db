"""The public object, put together from its parts."""

from conductor_md.conductor.reporting import Reporting
from conductor_md.conductor.spending import Spending
from conductor_md.conductor.tasks import Tasks
from conductor_md.conductor.tuning import Tuning
from conductor_md.project.errors import Problem


class Conductor(Tasks, Tuning, Spending, Reporting):
    """One project's router, gates and records. Start with `Conductor.load(path)`."""

    def lint(self) -> tuple[Problem, ...]:
        """Every mistake in the roles, cards, rules, context files, policy and checks."""
        from conductor_md.registry.lint import lint_registry

        _, rules, broken, _, untaught = self._tables(strict=False)
        found = (
            *self._project.links_out(),
            *lint_registry(self._registry),
            *broken,
            *untaught,
            *self._router(None).problems,
            *self._context_problems([name for rule in rules for name in rule.context]),
            *self._policy_problems(),
            *self._check_problems(),
            self._price_problem(),
            self._say.problem,
        )
        return tuple(dict.fromkeys(filter(None, found)))
