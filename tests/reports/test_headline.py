import pytest

from tare.domain.base import Interval
from tare.domain.methods import Method
from tare.pipeline.fit import fit
from tare.reports.headline import description, headline, robustness_sentences
from tare.reports.terminal import print_result
from tests.support.reference import reference_snapshot
from tests.support.runs import CASES, HOSTILE, run


def with_upper_limits(**limits):
    snapshot, result = run("ordinary")
    fits = {
        method: each.model_copy(
            update={"effect": Interval(median=0.7, lower=0.5, upper=limits.get(method, 0.9))}
        )
        for method, each in result.results.items()
    }
    return headline(snapshot, result.model_copy(update={"results": fits}))


def printed(capsys, snapshot, result):
    print_result(snapshot, result)
    return capsys.readouterr().out


def test_the_sore_throat_headline_gives_the_reference_figures():
    snapshot = reference_snapshot("sore-throat")
    answer = headline(snapshot, fit(snapshot))
    assert answer.verdict == "Adjusting for bias does not change the conclusion"
    assert str(answer) == (
        "With the trials taken at face value, the odds ratio is 0.37 (95% credible interval 0.22 to 0.61), "
        "and the interval shows benefit. After adjustment for bias by method 3 (opinion and evidence "
        "combined, with simulated opinions) it is 0.41 (0.24 to 0.67), and the conclusion is unchanged. "
        "Methods 1, 2, 4 and 5 agree."
    )


def test_a_conclusion_that_every_method_changes_is_said_to_change():
    answer = with_upper_limits(**{method: 1.2 for method in Method if method != "unadjusted"})
    assert answer.verdict == "Adjusting for bias changes the conclusion"
    assert "the interval now includes the possibility of no effect" in str(answer)


def test_one_dissenting_method_is_named_even_when_the_leading_method_agrees():
    answer = with_upper_limits(method1=1.2)
    assert (answer.verdict, answer.changed) == ("The conclusion depends on the method of adjustment", True)
    assert "Under method 1 the interval includes the possibility of no effect." in answer.sentences


def test_an_unbounded_effect_has_a_reason_and_no_number():
    assert "no treated arm has an event" in str(headline(*run("unbounded")))


def test_the_description_says_which_way_is_good():
    assert "odds ratios below 1 favour the treatment. Counts are analysed as odds ratios." in description(
        *run("two")
    )
    assert "mean differences above 0 favour the treatment" in description(*run("grams"))


def test_every_refit_that_changes_a_conclusion_is_named():
    result = run("borderline", checked=True)[1]
    changes = [refit.label for each in result.robustness.methods.values() for refit in each.changes]
    text = " ".join(robustness_sentences(result))
    assert changes
    assert all(label in text for label in changes)


@pytest.mark.parametrize("case", [case for case in CASES if case != "many"])
def test_the_terminal_shows_every_figure_note_and_reason(case, capsys):
    snapshot, result = run(case)
    text = printed(capsys, snapshot, result)
    assert all(sentence in text for sentence in (*result.notes, *result.unavailable.values()))
    assert all(f"{method.label}: {method.description}" in text for method in result.results)
    assert ("simulated" in text) == snapshot.simulated
    assert "\x1b" not in text


def test_the_terminal_names_the_trials_that_fell_back(capsys):
    assert "the method 1 prior stood in for an opinion on Trial 3" in printed(capsys, *run("gaps"))


def test_the_terminal_takes_no_name_for_markup(capsys):
    snapshot, result = run("hostile")
    text = printed(
        capsys, snapshot, result.model_copy(update={"results": {}, "unavailable": {"unadjusted": "None."}})
    )
    assert all(name in text for name in HOSTILE)
