import subprocess
import sys

import pytest

from conductor_md.hosts.usage import Tokens
from conductor_md.usage.prices import Prices, price

FILE = ".conductor/governance/prices.md"
HEADER = "| Model | Input | Output |\n|---|---|---|\n"


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "gpt-6.3-astra", "gemini-2.5-pro", "gpt-4.1"])
@pytest.mark.parametrize("fresh", [1_000, 188_000, 188_001, 400_000])
def test_kept_rates_agree_with_genai_prices_on_both_sides_of_a_tier(repo, model, fresh):
    from genai_prices import Usage, calc_price

    cache = {"cache_read_tokens": 10_000, "cache_write_tokens": 2_000, "cache_write_1h_tokens": 1_500}
    expected = calc_price(Usage(input_tokens=fresh + 12_000, output_tokens=50, **cache), model).total_price
    found = price(repo.project, model, Tokens(fresh, 50, 10_000, 2_000, 1_500))
    assert found == (pytest.approx(float(expected)), "listed")


def test_a_model_priced_once_needs_no_import_of_genai_prices(repo):
    code = (
        "import sys; from conductor_md.usage.prices import *; from conductor_md.project.root import Project;"
        "[price(Project.find(), model, Tokens(1)) for model in ('gpt-4.1', 'house')];"
        "print('genai_prices' in sys.modules)"
    )
    for model in ("gpt-4.1", "house"):
        price(repo.project, model, Tokens())
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_gateways_name_for_a_model_finds_its_price(repo):
    names = ["claude-haiku-4-5", "anthropic/claude-haiku-4-5", "us.anthropic.claude-haiku-4-5-20251001-v1:0"]
    assert {price(repo.project, name, Tokens(1_000_000)) for name in names} == {(1, "listed")}


@pytest.mark.parametrize("model", ["house-model", "", "../x", "模型"])
@pytest.mark.parametrize("kind", Tokens._fields)
def test_an_unknown_model_is_never_free(repo, model, kind):
    usd, source = price(repo.project, model, Tokens(**{kind: 1}))
    assert usd > 0 and source == "fallback"


def test_a_projects_prices_and_fallback_come_first(repo):
    repo.write(
        FILE, f"{HEADER}| GPT-4.1 | $1 | 2 |\n| llama* | 0 | 0 |\n\n## Fallback\n{HEADER}| * | 7 | 9 |\n"
    )
    million = Tokens(1_000_000, 1_000_000, 1_000_000)
    found = [price(repo.project, model, million) for model in ("gpt-4.1", "llama-local", "house")]
    assert found == [(4, "listed"), (0, "listed"), (23, "fallback")]


@pytest.mark.parametrize(
    "row", ["* | 0 | 0", "* | cheap | 1", "* | -1 | 1", "* | nan | 1", "* | 1 |", "| 1 | 1"]
)
def test_a_bad_price_is_reported_with_its_line_and_the_last_valid_one_applies(repo, row):
    repo.write(FILE, f"## Fallback\n{HEADER}| * | 7 | 9 |\n")
    assert Prices(repo.project).problem is None
    repo.write(FILE, f"## Fallback\n{HEADER}| {row} |\n")
    assert price(repo.project, "house", Tokens(1_000_000)).usd == 7
    assert "prices.md:4:" in repo.run("cost").err
