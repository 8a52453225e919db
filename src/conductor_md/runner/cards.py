"""Having the Anthropic API write cards for a user's library."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from conductor_md.project.errors import ConductorError
from conductor_md.project.files import write_atomically
from conductor_md.runner.api import complete

if TYPE_CHECKING:
    from conductor_md.conductor.api import Conductor


def write_cards(conductor: "Conductor", library: str | None) -> Iterator[Path]:
    """Write files of cards until every role has one. A reply that adds no valid card is not kept."""
    from conductor_md.routing.prompts import fill_template

    while request := conductor.cards_prompt(library):
        prompt, file = request
        waiting = len(conductor._without_cards(library))
        reply = complete(conductor, f"{prompt}\n{fill_template(conductor._project, 'reply with cards')}")
        cards = "\n".join(line for line in reply.split("\n") if not line.startswith("```"))
        write_atomically(file, f"---\nformat: 1\n---\n{cards}\n")
        faults = [str(problem) for problem in conductor.check_cards(library) if problem.path == str(file)]
        if len(conductor._without_cards(library)) == waiting:
            file.unlink()
            raise ConductorError("; ".join(["the model's reply held no usable card", *faults[:1]]))
        yield file
