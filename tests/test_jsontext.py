import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalplatform import jsontext

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=10)


@given(values)
def test_values_come_back_whole_and_in_order(value):
    assert repr(jsontext.loads(jsontext.dumps(value))) == repr(value)


@given(st.text(alphabet="\\ud80\ud800\udc00😀"))
def test_any_mix_of_surrogates_and_backslashes_becomes_valid_text(text):
    expected = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    assert jsontext.loads(json.dumps(text)) == expected


def test_numbers_that_json_lacks_become_null():
    assert jsontext.loads("[NaN, -Infinity, 1e999, 1.5]") == [None, None, None, 1.5]


@pytest.mark.parametrize("depth", [65, 100_000])
def test_nesting_is_limited(depth):
    assert jsontext.loads("[" * 64 + "]" * 64)
    with pytest.raises(ValueError, match="64 levels"):
        jsontext.loads("[" * depth + "]" * depth)
