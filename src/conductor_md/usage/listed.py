"""A model's rates from genai-prices. Importing that takes most of a second, so each answer is kept."""

import json
import time
from contextlib import suppress
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING, Any

from conductor_md.project.cache import short_key
from conductor_md.project.files import stamp, write_atomically
from conductor_md.project.root import Project

if TYPE_CHECKING:
    from conductor_md.usage.prices import Rates


def listed_rates(project: Project, model: str) -> "Rates":
    """Empty if the package does not know *model*."""
    package = PathFinder.find_spec("genai_prices")
    # The package has prices that start on a date, so an answer holds for one day.
    key = [model, stamp((package and package.origin) or ""), time.strftime("%Y-%m-%d", time.gmtime())]
    file = project.cache_dir() / f"rates-{short_key(model)}.json"
    with suppress(OSError, ValueError, LookupError, TypeError):
        kept = json.loads(file.read_bytes())
        if kept["v"] == 1 and kept["key"] == key:
            return list(kept["rates"])
    rates = _look_up(model)
    with suppress(OSError):
        write_atomically(file, json.dumps({"v": 1, "key": key, "rates": rates}))
    return rates


def _look_up(model: str) -> "Rates":
    from genai_prices import Usage, calc_price

    # Gateways and clouds put the vendor first: anthropic/claude-..., us.anthropic.claude-...
    for name in (model, model.rpartition("/")[2].rpartition("anthropic.")[2]):
        with suppress(LookupError, ValueError):
            listed = calc_price(Usage(), name).model_price
            if (plain := listed.input_mtok) and listed.output_mtok:
                write = listed.cache_write_mtok or plain
                read = plain if listed.cache_read_mtok is None else listed.cache_read_mtok
                rates = (plain, listed.output_mtok, read, write, listed.cache_write_1h_mtok or write)
                return [_tiers(rate) for rate in rates]
    return []


def _tiers(rate: Any) -> list[tuple[int, float]]:
    higher = [(tier.start, float(tier.price)) for tier in getattr(rate, "tiers", ())]
    return [(-1, float(getattr(rate, "base", rate))), *higher]
