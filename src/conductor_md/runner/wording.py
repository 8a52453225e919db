"""The fixed sentences of a step's bundle, from session/steps.md."""

import os
from typing import TYPE_CHECKING

from conductor_md.project.errors import FileError
from conductor_md.project.wording import Wording
from conductor_md.runner.fields import fill

if TYPE_CHECKING:
    from conductor_md.conductor.api import Conductor


def say(conductor: "Conductor", piece: str, **values: str) -> str:
    wording = Wording(conductor._project, "steps")
    if wording.problem:
        raise FileError(*wording.problem[:4])
    command = os.environ.get("CONDUCTOR_COMMAND", "conductor")
    return fill(wording.pieces[piece], {"conductor": command, **values})
