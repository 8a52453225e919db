"""What the user can say to Conductor in a chat, and what it says back: session/chat.md."""

import os
from typing import NamedTuple

from conductor_md.bundle.wording import Wording
from conductor_md.project.root import Project

MAX_CHARS = 300
MARK = "[Conductor]"
_CLAUSE_ENDS = dict.fromkeys(map(ord, ",.;:!，。；：！"), "\n")


class Order(NamedTuple):
    """A `verb` (a heading of chat.md), the words after it, and the reason after a colon."""

    verb: str
    words: list[str]
    why: str


class Chat(Wording):
    def __init__(self, project: Project) -> None:
        super().__init__(project, "chat", conductor=os.environ.get("CONDUCTOR_COMMAND", "conductor"))

    def order(self, prompt: str) -> Order | None:
        """The order that *prompt* is. One short line only, so that nothing pasted can hold one."""
        if len(prompt) > MAX_CHARS or "\n" in prompt.strip():
            return None
        head, _, why = prompt.replace("：", ":").partition(":")
        said = " ".join(head.lower().replace(",", " ").replace("，", " ").strip(" \n.!。！").split())
        said = self._without_courtesy(said)
        for verb in ("proceed", "rethink"):
            if said in self._phrases(verb):
                return Order(verb, [], prompt)
        for verb in ("pause", "resume", "approve", "deny", "override"):
            for phrase in self._phrases(verb):
                rest = said.removeprefix(phrase)
                if rest != said and (rest[:1] in ("", " ") or not phrase.isascii()):
                    return Order(verb, rest.replace("`", "").split(), why.strip())
        return None

    def goes_ahead(self, prompt: str, *, loosely: bool) -> bool:
        """Whether *prompt* opens by telling the agent to carry out what was just discussed.

        *loosely*, the phrases that end in `*` count too.
        """
        opening = prompt[:MAX_CHARS].lower().replace("’", "'").translate(_CLAUSE_ENDS).split("\n")
        clauses = (self._without_courtesy(" ".join(clause.split())) for clause in opening)
        first, phrases = next(filter(None, clauses), ""), self._phrases("go ahead")
        stems = tuple(phrase[:-1] for phrase in phrases if phrase.endswith("*"))
        return first in phrases or (loosely and "?" not in first and first.startswith(stems))

    def respelt(self, reason: str) -> str:
        """A gate's *reason*, with the commands in it as the agent must type them."""
        return reason.replace("`conductor ", f"`{self._usual['conductor']} ")

    def is_machine_made(self, prompt: str) -> bool:
        return prompt.lower().startswith((MARK.lower(), *self._phrases("not from the user")))

    def _phrases(self, heading: str) -> list[str]:
        items = self.pieces[heading].lower().replace("\n", ",").replace("，", ",").split(",")
        return sorted(filter(None, (item.strip("-` ") for item in items)), key=len, reverse=True)

    def _without_courtesy(self, said: str) -> str:
        words, before = self._phrases("courtesy"), None
        while said != before:
            before = said
            for word in words:
                gap = " " * word.isascii()
                said = "" if said == word else said.removeprefix(word + gap).removesuffix(gap + word).strip()
        return said
