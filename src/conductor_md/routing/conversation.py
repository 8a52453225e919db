"""What a prompt means in its chat: whether it begins a task, and which mode holds from then on."""

from collections.abc import Sequence
from typing import NamedTuple

from conductor_md.routing.forecast import NEW_TASK_BY_RULE, Forecast, Turn
from conductor_md.routing.overrules import CHOSEN, Pick
from conductor_md.routing.procedures import Fit
from conductor_md.routing.reading import Reading
from conductor_md.routing.selection import Current, Request


class Mode(NamedTuple):
    """Only a mode that the user has `chosen` forbids anything. A chat may hold another than the guess."""

    name: str
    why: str
    chosen: bool = False
    in_chat: str = ""


def turn_of(
    forecast: Forecast, reading: Reading, current: Current | None, picks: Sequence[Pick], fit: Fit | None
) -> Turn:
    ours = current.roles if current else ()
    others = [pick for pick in picks if pick.sure and pick.role and pick.role.id not in ours]
    if (fit and fit.asked) or any(pick.why == CHOSEN for pick in others):
        return "new"
    turn = forecast.turn(current, another_role=bool(others))
    if turn == "none" and (reading.no_changes or reading.mode):  # a ban needs a task to hold for
        return "continue" if current else "new"
    if not any(map(str.isalnum, reading.typed)):
        return "continue" if current else "none"
    by_rule = any(pick.settled for pick in others) and (turn == "none" or forecast.new >= NEW_TASK_BY_RULE)
    return "new" if by_rule else turn


def mode_of(request: Request, reading: Reading, forecast: Forecast, turn: Turn, guess: str) -> Mode:
    """*guess* is the likeliest mode of the line taken alone."""
    current = request.current
    if chosen := (request.mode.lower() if request.mode else reading.mode):
        return Mode(chosen, CHOSEN, chosen=True)
    if reading.no_changes:
        return Mode(guess, "you asked for no changes", chosen=True)
    sure = forecast.sure_mode(turn)
    if current and current.banned:
        if forecast.asks_for_change(reading):
            return Mode("execute", "you asked for a change")
        return Mode(
            current.mode if sure == "execute" else sure, "you asked for no changes earlier", chosen=True
        )
    if current and turn == "none" and not forecast.asks_for_change(reading):
        return Mode(current.mode, "as before")
    return Mode(guess, "guessed from the wording", in_chat=sure)
