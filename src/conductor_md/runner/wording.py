"""The fixed sentences of a step's bundle, from session/steps.md."""

import os
from typing import TYPE_CHECKING

from conductor_md.bundle.wording import _parse
from conductor_md.project.cache import compiled
from conductor_md.project.errors import FileError
from conductor_md.runner.fields import fill

if TYPE_CHECKING:
    from conductor_md.conductor.api import Conductor


def say(conductor: "Conductor", piece: str, **values: str) -> str:
    project = conductor._project
    pieces, problem = compiled(project, "step-wording", project.layers("session/steps.md"), _parse)
    if problem:
        raise FileError(*problem[:4])
    return fill(pieces[piece], {"conductor": os.environ.get("CONDUCTOR_COMMAND", "conductor"), **values})
