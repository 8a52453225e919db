"""Telling an agent that has lost its context where the work stands."""

from typing import TYPE_CHECKING

from conductor_md.hosts.dialects import Reply
from conductor_md.hosts.orders import Orders

if TYPE_CHECKING:
    from conductor_md.conductor.following import Status
    from conductor_md.session.state import Task

ITEMS_SHOWN = 5
ITEM_BYTES = 200


class Restoring(Orders):
    def on_start(self, *, restore: bool) -> Reply:
        """A conversation begins, resumes or is compacted. Without *restore*, the next prompt restores it."""
        self.start_session(host=self._dialect.name)
        self._log.touch()
        text, known = "", []
        if self.is_paused():
            text = self._chat("paused")
        elif restore:
            self._refresh_map()
            task = self._latest_task()
            text = self._restored(task) if task else f"{self._chat('active')}\n\n{self._standing()}".strip()
            known = list(task.roles) if task else []
        with self._log.locked():
            last = self._log.events("prompt_received", "context_reset", last=1)
            if last and last[0].data != {"known": known}:
                self._log.append("context_reset", {"known": known})
        return Reply(text, text if self.is_paused() else "")

    def _latest_task(self) -> "Task | None":
        """The current task, or else the one that a follow-up would take up again."""
        id = self._log.state().get("task")
        return self._log.task() or (self._log.task(id) if id else None)

    def _restored(self, task: "Task", lead: str = "") -> str:
        """The bundle of *task* again, with all that stands."""
        roles = [id for id in task.roles if self._registry.roles.find(id)]  # a library may be gone
        route = self.route(task.text, roles=roles, mode=task.mode, profile=task.profile, strict=False)
        gates = tuple(g for g in route.gates if not {g.gate, g.key} & set(task.cleared))
        route = route._replace(mode_chosen=task.mode_chosen, gates=gates)
        heading = self._chat("restored", id=task.id, status=task.status)
        return self.bundle(route, extra=f"{lead}\n\n{heading}\n\n{self._standing()}".strip()).text

    def _standing(self) -> str:
        from conductor_md.bundle.fitting import clip

        status = self.status()
        lists = {
            "Decisions": [f"{d['text']} ({d['why']})" if d["why"] else d["text"] for d in status.decisions],
            "Open steps": self._open_steps(status),
            "Waiting for the user": [f"{w.id}: {w.subject} ({w.reason})" for w in status.waiting],
        }
        return "\n\n".join(
            f"## {title}\n\n" + "\n".join(f"- {_line(clip(i, 2 * ITEM_BYTES))}" for i in items[-ITEMS_SHOWN:])
            for title, items in lists.items()
            if items
        )

    def _open_steps(self, status: "Status") -> list[str]:
        task = status.task
        others = [fact for fact in self._log.open("task") if not task or fact["id"] != task.id]
        # What another conversation left open is for a new one to take up, not for one at work.
        others = [fact for fact in others if not task or fact["session"] in (task.session, status.session)]
        steps = [self._chat("open task", id=fact["id"], subject=fact["text"][:100]) for fact in others[-3:]]
        if task and task.criteria:
            steps.append("Done when: " + "; ".join(task.criteria))
        if task and task.handoff:
            steps.append(f"Handed over: {task.handoff['state']} {'; '.join(task.handoff['constraints'])}")
        return steps


def _line(text: str) -> str:
    return " ".join(text.split()).encode(errors="replace")[:ITEM_BYTES].decode(errors="ignore")
