"""Keeps assessors' names out of a pack."""

import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from tare.domain.base import Frozen
from tare.domain.opinions import Opinion
from tare.domain.result import Result
from tare.domain.robustness import Check, Refit
from tare.domain.snapshot import Exclusion, Snapshot

# Labels such as "S01" and "Assessor 3" name nobody.
_CODE = re.compile(r"([A-Z]|(Simulated )?Assessor ?)?\d{1,4}", re.IGNORECASE)
_Value = TypeVar("_Value", bound=Frozen)


def replacer(replacements: Mapping[str, str]) -> Callable[[str], str]:
    """Replaces whole words, longest first. A lone word must match in case: it may be a common one."""
    if not replacements:
        return str
    names = sorted(replacements, key=len, reverse=True)
    choices = (f"({re.escape(name)})" if name.isalpha() else f"((?i:{re.escape(name)}))" for name in names)
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(choices)})(?!\w)")
    return lambda text: pattern.sub(lambda found: replacements[names[(found.lastindex or 1) - 1]], text)


def _with(value: _Value, **changes: object) -> _Value:
    return value.model_copy(update=changes)


def pseudonymised(
    snapshot: Snapshot, result: Result, identities: Mapping[str, str]
) -> tuple[Snapshot, Result]:
    """Gives codes to the assessors of an opinions file that names them. `identities` maps other names, which
    may have been typed into a rationale or a reason, to their pseudonyms."""
    labels = sorted({opinion.assessor for opinion in snapshot.opinions})
    codes = {}
    if not all(map(_CODE.fullmatch, labels)):
        # They sort as the names did, so the run recomputes to the same figures.
        codes = {label: f"A{number:0{len(str(len(labels)))}}" for number, label in enumerate(labels, 1)}
    # A one-letter label would match ordinary words.
    scrub = replacer({**{label: code for label, code in codes.items() if len(label) > 1}, **identities})

    def opinion(each: Opinion) -> Opinion:
        return _with(each, assessor=codes.get(each.assessor, each.assessor), rationale=scrub(each.rationale))

    def refit(each: Refit) -> Refit:
        by_assessor = each.check in (Check.WITHOUT_ASSESSOR, Check.ASSESSOR_ALONE)
        return _with(each, label=codes.get(each.label, each.label)) if by_assessor else each

    workshop = snapshot.workshop
    if workshop:
        exclusions = (
            Exclusion(opinion=opinion(each.opinion), reason=scrub(each.reason))
            for each in workshop.exclusions
        )
        workshop = _with(workshop, exclusions=tuple(exclusions))
    if result.robustness:
        methods = {
            method: _with(each, refits=tuple(map(refit, each.refits)))
            for method, each in result.robustness.methods.items()
        }
        result = _with(result, robustness=_with(result.robustness, methods=methods))
    return _with(snapshot, opinions=tuple(map(opinion, snapshot.opinions)), workshop=workshop), result
