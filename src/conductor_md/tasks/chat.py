"""What the user can say to Conductor in a chat, and what it says back: session/chat.md."""

from typing import NamedTuple

from conductor_md.project.root import Project
from conductor_md.project.wording import Wording, command_name

MAX_CHARS = 300
MARK = "[Conductor]"


class Order(NamedTuple):
    """A `verb` (a heading of chat.md), the words after it, and the reason after a colon."""

    verb: str
    words: list[str]
    why: str


class Chat(Wording):
    def __init__(self, project: Project) -> None:
        super().__init__(project, "chat")

    def order(self, prompt: str) -> Order | None:
        """The order that *prompt* is. One short line only, so that nothing pasted can hold one."""
        if len(prompt) > MAX_CHARS or "\n" in prompt.strip():
            return None
        head, _, why = prompt.replace("：", ":").partition(":")
        said = self._without_courtesy(_plain(head))
        for verb in ("proceed", "rethink"):
            if said in self._phrases(verb):
                return Order(verb, [], prompt)
        for verb in ("pause", "on request", "automatic", "resume", "approve", "deny", "override", "waive"):
            for phrase in self._phrases(verb):
                rest = said.removeprefix(phrase)
                if rest != said and (rest[:1] in ("", " ") or not phrase.isascii()):
                    return Order(verb, rest.replace("`", "").split(), why.strip())
        return None

    def goes_ahead(self, prompt: str) -> bool:
        """Whether *prompt* is one of the phrases that surely end a ban. One that ends in `*` may go on."""
        said = self._without_courtesy(_plain(prompt[:MAX_CHARS]))
        phrases = self._phrases("go ahead")
        stems = tuple(phrase[:-1] for phrase in phrases if phrase.endswith("*"))
        return said in phrases or ("?" not in said and said.startswith(stems))

    def only_agrees(self, prompt: str) -> bool:
        """Whether *prompt* is no more than "yes" or "thanks", which may answer any question."""
        return len(prompt) <= MAX_CHARS and not self._without_courtesy(_plain(prompt))

    def respelt(self, reason: str) -> str:
        """A gate's *reason*, with the commands in it as the agent must type them."""
        return reason.replace("`conductor ", f"`{command_name()} ")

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


def _plain(text: str) -> str:
    return " ".join(
        text.lower().replace("’", "'").replace(",", " ").replace("，", " ").strip(" \n.!。！").split()
    )
