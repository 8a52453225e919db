"""What only the user decides: approvals, overrides, incidents and proposals."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from conductor_md.conductor.gating import Gating
from conductor_md.project.errors import ConductorError, suggest

if TYPE_CHECKING:
    from conductor_md.session.state import Task

SEVERITIES = ("P0", "P1", "P2", "P3")


class Waiting(NamedTuple):
    """A "request", "incident", "proposal" or "task" that needs the user, and the command that settles it."""

    id: str
    kind: str
    session: str
    at: str
    subject: str
    reason: str
    command: str


class Approving(Gating):
    def waiting(self) -> list[Waiting]:
        """All that waits for the user, in any session, oldest first."""
        log = self._log
        log.store.heads()
        found = [_waiting(kind, item) for kind in ("incident", "proposal") for item in log.open(kind)]
        found += [_waiting("request", item) for item in log.open("request") if not self._is_moot(item)]
        found += [
            Waiting(
                t.id,
                "task",
                t.session,
                t.at,
                t.text,
                f"NEEDS_CONTEXT. {t.summary}",
                f"conductor resume {t.id}",
            )
            for t in log.tasks()
            if t.status == "NEEDS_CONTEXT"
        ]
        return sorted(found, key=lambda item: item.at)

    def approve(self, id: str | None = None, *, why: str = "", by: str | None = None) -> Waiting:
        """Approve a request; *id* may be left out when only one waits. *by* defaults to the login."""
        return self._answer_request(id, {"approved": True, **_signature(by, why)})

    def deny(self, id: str | None = None, *, why: str = "", by: str | None = None) -> Waiting:
        """Refuse a request or a proposal. The agent is told *why* if it tries again."""
        if id and self._log.find("proposal", id):
            return self._answer_proposal(id, {"accepted": False, **_signature(by, why)})
        return self._answer_request(id, {"approved": False, **_signature(by, why)})

    def accept(self, id: str, *, why: str = "", by: str | None = None) -> Waiting:
        """Carry out a proposal: add a routing rule or knowledge, or widen a task's grant."""
        return self._answer_proposal(id, {"accepted": True, **_signature(by, why)})

    def override(
        self,
        *,
        why: str,
        roles: Iterable[str] = (),
        mode: str | None = None,
        profile: str | None = None,
        gates: Iterable[str] = (),
        task: str | None = None,
        by: str | None = None,
    ) -> "Task":
        """Change the roles, mode or profile of one task (default: the current), or lift *gates* for it."""
        from conductor_md.governance.decision import GATES
        from conductor_md.governance.grants import grant_for
        from conductor_md.routing.overrides import CHOSEN
        from conductor_md.session.state import MODES

        lifted = [known_name("gate", gate, GATES) for gate in gates]
        chosen = [self._registry.role(name) for name in roles]
        if not (lifted or chosen or mode or profile):
            raise ConductorError("name what to override: a role, a mode, a profile or a gate")
        if not why.strip():
            raise ConductorError("an override needs a reason")
        current = self._task(task)
        data: dict[str, Any] = {
            "task": current.id,
            "text": current.text,
            "gates": lifted,
            **_signature(by, why),
        }
        if profile:
            data["profile"] = self._rules(profile).profile
        if mode:
            data |= {"mode": known_name("mode", mode, MODES), "mode_chosen": True}
        if chosen:
            data |= {"roles": [role.id for role in chosen], "settled_by": CHOSEN}
        if mode or chosen:
            modes = data.get("mode", current.mode), bool(mode) or current.mode_chosen
            reading = (
                bool(chosen) and all(role.read_only for role in chosen) and data.get("mode") != "execute"
            )
            data["grant"] = grant_for(*modes, reading, True, current.grant)
        self._log.of(current.session).append("override_made", data)
        if "loop" in lifted:
            self._unblock(current)
        if chosen and chosen[0].id not in current.roles[:1]:
            self._learn(chosen[0].id)
        if data.get("mode") == "execute":
            self._checkpoint(current.id)
        return self._task(current.id)

    def open_incident(self, title: str, *, severity: str = "P1") -> str:
        """Record an incident and return its id. Until it is resolved, a P0 halts other work everywhere."""
        severity = known_name("severity", severity, SEVERITIES)
        if not (title := " ".join(title.split())):
            raise ConductorError("an incident needs a title")
        log = self._writable_log()
        with log.locked():
            id = log.new_id("incident")
            log.append("incident_opened", {"id": id, "severity": severity, "title": title})
        return id

    def resolve_incident(self, id: str, *, why: str = "", by: str | None = None) -> Waiting:
        """Close an incident."""
        incident = self._open_item("incident", id)
        self._log.of(incident["session"]).append("incident_resolved", {"id": id, **_signature(by, why)})
        return _waiting("incident", incident)

    def _take_role(self, task: "Task", id: str) -> bool:
        """Make the agent's own pick the role of *task*, unless a person decided on another.

        The grant stays as it is, so a role is no way round a ban.
        """
        from conductor_md.registry.fallbacks import Fallbacks

        if id in task.roles or task.settled_by:
            return id in task.roles
        chain = Fallbacks(self._registry).chain(self._registry.roles.get(id))
        self._log.of(task.session).append(
            "role_picked", {"task": task.id, "roles": [id], "fallbacks": [id, *chain]}
        )
        return True

    def _answer_request(self, id: str | None, answer: dict[str, Any]) -> Waiting:
        if not id:
            ids = [item.id for item in self.waiting() if item.kind == "request"]
            if len(ids) != 1:
                raise ConductorError(f"name one of {', '.join(ids)}" if ids else "no request is waiting")
            id = ids[0]
        self._open_item("request", id, refused_too=answer["approved"])
        with self._log.locked():
            request = self._open_item("request", id, refused_too=answer["approved"])
            data = {"id": id, "task": request["task"], "clears": request["clears"], **answer}
            self._log.of(request["session"]).append("approval_answered", data)
            if answer["approved"] and "loop:deny" in request["clears"]:
                self._unblock(self._task(request["task"]))
        return _waiting("request", request)

    def _answer_proposal(self, id: str, answer: dict[str, Any]) -> Waiting:
        self._open_item("proposal", id)
        with self._log.locked():
            proposal = self._open_item("proposal", id)
            if answer["accepted"]:
                self._carry_out(proposal)
            self._log.of(proposal["session"]).append("proposal_answered", {"id": id, **answer})
        return _waiting("proposal", proposal)

    def _carry_out(self, proposal: dict[str, Any]) -> None:
        if proposal["kind"] == "rule":
            from conductor_md.routing.rules import add_rule

            add_rule(self._project, keywords=proposal["keywords"], role=proposal["role"])
        elif proposal["kind"] == "knowledge":
            from conductor_md.governance.proposals import add_knowledge

            add_knowledge(self._project, proposal["file"], proposal["text"])
        else:
            task = self._task(proposal["task"])
            self._log.of(task.session).append("grant_widened", {"task": task.id, "paths": proposal["paths"]})

    def _open_item(self, kind: str, id: str, *, refused_too: bool = False) -> dict[str, Any]:
        item = self._log.find(kind, id)
        if item is None:
            raise ConductorError(f"there is no {kind} {id!r}; `conductor intervene` lists what waits")
        if not item["open"] and not (refused_too and not item["answer"]["approved"]):
            raise ConductorError(f"the {kind} {id} is already settled")
        return item

    def _is_moot(self, request: dict[str, Any]) -> bool:
        """Whether its task or its incident has ended, or its gates were lifted some other way."""
        from conductor_md.governance.task_gates import incident_gate

        if request["keys"] == ["incident:deny"] and not incident_gate(self._log.open("incident")):
            return True
        task = self._log.task(request["task"]) if request["task"] else None
        if task is None:
            return False
        lifted = all({key, key.partition(":")[0]} & set(task.cleared) for key in request["keys"])
        return lifted or task.status not in ("OPEN", "BLOCKED")

    def _unblock(self, task: "Task") -> None:
        log = self._log.of(task.session)
        log.append("failures_cleared", {"task": task.id, "text": task.text})
        if task.status == "BLOCKED":
            log.append("task_resumed", {"task": task.id})

    def _learn(self, role: str) -> None:
        from conductor_md.governance.proposals import shared_keywords

        events = self._log.across("override_made", last=200)
        tasks = {e.data["task"]: e.data["text"] for e in events if e.data.get("roles", [])[:1] == [role]}
        if keywords := shared_keywords(self._rules(), list(tasks.values())):
            self._propose("rule", f"route {', '.join(keywords)} to {role}", keywords=keywords, role=role)


def known_name(kind: str, name: str, known: Sequence[str]) -> str:
    """*name* as *known* spells it."""
    for each in known:
        if each.lower().replace("_", "-") == "-".join(name.lower().replace("_", " ").split()):
            return each
    raise ConductorError(f"unknown {kind} {name!r}; {suggest(name, known)}")


def _signature(by: str | None, why: str) -> dict[str, str]:
    from getpass import getuser

    try:
        return {"by": (by or "").strip() or getuser(), "why": why.strip()}
    except (KeyError, OSError):
        raise ConductorError("this account has no name; say who decides with --by") from None


def _waiting(kind: str, item: dict[str, Any]) -> Waiting:
    if kind == "request":
        said = item["action"], item["reason"], "approve"
    elif kind == "incident":
        said = item["title"], item["severity"], "incident resolve"
    else:
        said = item["summary"], f"A proposed {item['kind']} change.", "accept"
    return Waiting(
        item["id"], kind, item["session"], item["at"], *said[:2], f"conductor {said[2]} {item['id']}"
    )
