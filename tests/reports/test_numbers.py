import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tare.domain.base import Interval, Normal
from tare.domain.measures import Event, Measure
from tare.domain.result import Observed
from tare.reports.numbers import Numbers, fixed, positive, probability
from tests.support.runs import run

RATIO = Numbers(Measure.ODDS_RATIO)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.5829, "0.58"),
        (0.0206, "0.021"),
        (0.0996, "0.10"),
        (0.00051, "0.00051"),
        (1234.4, "1,234"),
        (3e9, "3.0e+09"),
        (0, "0"),
    ],
)
def test_a_positive_number_keeps_two_significant_figures(value, text):
    assert positive(value) == text


@given(st.floats(1e-12, 1e12))
def test_a_written_number_reads_back_within_its_rounding(value):
    assert float(positive(value).replace(",", "").replace("−", "-")) == pytest.approx(value, rel=0.051)


def test_negative_numbers_have_a_true_minus_and_zero_has_none():
    assert [fixed(-1.5), fixed(-0.001)] == ["−1.50", "0.00"]


def test_a_limit_near_no_effect_shows_which_side_it_lies():
    assert RATIO.interval(Interval(median=0.8, lower=0.6, upper=0.997)) == "0.80 (0.60 to 0.997)"
    assert Numbers(Measure.DIFFERENCE).limit(-0.004) == "−0.004"


def test_a_probability_never_rounds_to_certainty():
    assert list(map(probability, (1, 0.9961, 0.5, 0.024, 0))) == [">99.9%", "99.6%", "50%", "2.4%", "<0.1%"]


def test_grams_and_kilograms_show_the_same_digits():
    digits = []
    for case in ("grams", "kilograms"):
        result = run(case)[1]
        text = Numbers.of(result).effect(result.results["unadjusted"].effect.median)
        digits.append(text.replace(".", "").lstrip("0"))
    assert digits[0] == digits[1]


@pytest.mark.parametrize(("event", "moved"), [(Event.HARMFUL, 0.625), (Event.BENEFICIAL, 0.4)])
def test_correcting_a_flattering_bias_moves_a_trial_toward_the_control(event, moved):
    reach = math.exp(1.959964 * 0.3)
    observed = Observed(estimate=0.5, lower=0.5 / reach, upper=0.5 * reach)
    corrected = RATIO.corrected(observed, Normal(mean=math.log(0.8), sd=0.4), event)
    assert corrected.estimate == pytest.approx(moved)
    assert corrected.upper == pytest.approx(moved * math.exp(1.959964 * 0.5))
