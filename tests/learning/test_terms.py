import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from plantwatch import InputError
from plantwatch.core.learning.single import SingleModel
from plantwatch.core.learning.terms import as_term, compute, correlation, general_terms, slope

VALUES = np.random.default_rng(0).normal(size=(5000, 2)).cumsum(axis=0) + np.array([1e6, 0])
TAGS = ["a", "b"]


def test_windows_agree_with_pandas_across_blocks():
    a, b = pd.Series(VALUES[:, 0] - 1e6), pd.Series(VALUES[:, 1])
    expected = {
        ("mean", "b", 20): b.rolling(20, min_periods=1).mean(),
        ("spread", "a", 20): a.rolling(20, min_periods=1).std(ddof=0),
        ("change", "a", 1): a.diff().fillna(0),
        ("lag", "b", 3): b.shift(3).bfill(),
        slope("a", "b", 30): (a.rolling(30, 1).cov(b) / b.rolling(30, 1).var()).fillna(0),
        correlation("a", "b", 30): a.rolling(30, 1).corr(b).fillna(0),
    }
    assert_allclose(compute(list(expected), TAGS, VALUES).T, list(expected.values()), rtol=1e-4, atol=1e-4)


def test_a_ramp_weighs_the_newest_row_most():
    impulse = np.eye(8)[:, 1:2]
    assert compute([("ramp", "a", 5)], ["a"], impulse).ravel().tolist() == [0, 5, 4, 3, 2, 1, 0, 0]


def test_a_frozen_signal_has_no_spread_and_no_slope():
    values = VALUES[:300].copy()
    values[100:, 0] = 1e6 + 0.1
    assert not compute([("spread", "a", 20), slope("b", "a", 20)], TAGS, values)[120:].any()


def test_a_wild_value_is_forgotten_with_its_window():
    values = VALUES[:400].copy()
    values[50, 1] = 1e20
    terms = [("spread", "b", 20), ("mean", "b", 20)]
    assert_allclose(compute(terms, TAGS, values)[70:], compute(terms, TAGS, VALUES[:400])[70:], rtol=1e-4)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(end=st.integers(1, 400), last=st.integers(0, 50))
def test_the_last_rows_need_only_the_memory_and_never_the_future(end, last):
    model, last = SingleModel(), min(last, end)
    model.prepare(TAGS, [])
    whole = model.describe(VALUES[:400])
    assert_allclose(model.describe(VALUES[:end], last=last), whole[end - last : end], rtol=1e-5, atol=1e-6)


def test_terms_survive_json():
    terms = [*general_terms(TAGS), slope("a", "b", 5, 0.1)]
    assert [as_term(term) for term in json.loads(json.dumps(terms))] == terms


def test_a_missing_tag_is_named():
    with pytest.raises(InputError, match="'c'"):
        compute([("mean", "c", 5)], TAGS, VALUES)
