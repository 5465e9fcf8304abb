import subprocess
import sys

import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalplatform.llm.caller import Usage
from evalplatform.llm.catalog import resolve
from evalplatform.llm.prices import cost, list_price
from evalplatform.llm.targets import ModelSpec, Price
from tests.llm.calls import ask
from tests.support.api import spec
from tests.support.deployment import MANAGE

# Prices are looked up by these URLs; nothing is sent to them.
LISTED = [
    ("https://api.openai.com/v1", "openai", "gpt-6.3-astra"),
    ("https://api.anthropic.com/v1", "anthropic", "claude-opus-5-6"),
    ("https://generativelanguage.googleapis.com/v1beta", "google", "gemini-3.1-pro-preview"),
    ("https://team.openai.azure.com/openai/v1", "azure", "gpt-5"),
]


def test_cached_tokens_are_priced_as_such():
    usage = Usage(input_tokens=1000, output_tokens=100, cached_input_tokens=600, cache_write_tokens=100)

    assert cost(Price(input=2, output=10, cached_input=0.5, cache_write=3), usage) == pytest.approx(0.0022)
    assert cost(Price(input=2, output=10, cached_input=0), usage) == pytest.approx(0.0018)


@given(st.sampled_from(LISTED), st.integers(0, 900_000) | st.sampled_from([200_000, 200_001]), st.floats(0, 0.5))
def test_a_frozen_price_costs_what_the_price_list_says_across_tiers(listed, tokens, share):
    base_url, vendor, name = listed
    frozen = Price.model_validate(list_price(base_url, name).stored())
    part = int(tokens * share)
    usage = genai_prices.Usage(input_tokens=tokens, output_tokens=500, cache_read_tokens=part, cache_write_tokens=part)

    expected = genai_prices.calc_price(usage, name, provider_id=vendor).total_price

    assert cost(frozen, Usage(tokens, 500, part, part)) == pytest.approx(float(expected))


def test_a_famous_name_on_another_host_has_no_price():
    assert list_price("https://models.example/v1", "gpt-5") is None
    assert list_price("https://api.openai.com.example/v1", "gpt-5") is None
    assert list_price("https://api.openai.com/v1", "no-such-model") is None


def test_a_models_own_price_is_frozen_and_charged(editor, provider):
    provider.language_models.filter(model_name="agent").update(price={"input": 1, "output": 5})

    priced, unpriced = (resolve(editor.actor, ModelSpec.parse(spec(name))) for name in ("agent", "rival"))

    assert ask(priced).cost_usd == pytest.approx(0.00015)
    assert ask(unpriced).cost_usd is None


def test_the_providers_page_shows_prices_to_the_fraction_of_a_cent(admin, provider):
    provider.language_models.filter(model_name="agent").update(
        price={"input": 0.5, "output": 12, "cachedInput": 0.0125}
    )

    page = admin.client.get(provider.get_absolute_url()).text

    assert all(f">{shown}<" in page for shown in ("$0.50", "$0.0125", "$12.00", "Unknown"))


def test_the_price_list_is_not_loaded_until_a_vendors_model_needs_it():
    script = """
import sys, django
django.setup()
import runs.commandline.local
from evalplatform.llm.catalog import command_line_target
command_line_target("openai/gpt-5", "http://127.0.0.1/v1")
sys.exit("genai_prices" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=MANAGE.parent, check=True)
