"""Keeps the names in an opinions file out of a pack. A workshop's snapshot never has any."""

import re
from typing import TypeVar

from tare.domain.base import Frozen
from tare.domain.result import Result
from tare.domain.robustness import Check, Refit
from tare.domain.snapshot import Snapshot

# Labels such as "S01" and "Assessor 3" name nobody.
_CODE = re.compile(r"([A-Z]|(Simulated )?Assessor ?)?\d{1,4}", re.IGNORECASE)
_Value = TypeVar("_Value", bound=Frozen)


def _with(value: _Value, **changes: object) -> _Value:
    return value.model_copy(update=changes)


def pseudonymised(snapshot: Snapshot, result: Result) -> tuple[Snapshot, Result]:
    labels = sorted({opinion.assessor for opinion in snapshot.opinions})
    if snapshot.workshop or all(map(_CODE.fullmatch, labels)):
        return snapshot, result
    # The codes sort as the names did, so the run recomputes to the same figures.
    codes = {label: f"A{number:0{len(str(len(labels)))}}" for number, label in enumerate(labels, 1)}
    longest_first = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    mention = re.compile(rf"(?<!\w)(?:{longest_first})(?!\w)")

    def code_for(name: re.Match[str]) -> str:
        # A one-letter label is also an ordinary word.
        return codes[name[0]] if len(name[0]) > 1 else name[0]

    def coded(refit: Refit) -> Refit:
        by_assessor = refit.check in (Check.WITHOUT_ASSESSOR, Check.ASSESSOR_ALONE)
        return _with(refit, label=codes[refit.label]) if by_assessor else refit

    opinions = tuple(
        _with(each, assessor=codes[each.assessor], rationale=mention.sub(code_for, each.rationale))
        for each in snapshot.opinions
    )
    if result.robustness:
        methods = {
            method: _with(each, refits=tuple(map(coded, each.refits)))
            for method, each in result.robustness.methods.items()
        }
        result = _with(result, robustness=_with(result.robustness, methods=methods))
    return _with(snapshot, opinions=opinions), result
