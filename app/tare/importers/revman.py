"""What RevMan's three formats have in common."""

from collections.abc import Mapping

from tare.domain.measures import Measure
from tare.importers.effect_names import measure_named
from tare.importers.figures import is_count
from tare.importers.numbers import stored_number
from tare.importers.source import Pooled


def pooled_result(*cells: str | None) -> Pooled | None:
    """RevMan writes nothing, or zeros, for a result that it has not calculated."""
    estimate, lower, upper = map(stored_number, cells)
    if estimate is None or lower is None or upper is None or lower >= upper:
        return None
    return Pooled(estimate=estimate, lower=lower, upper=upper)


def stored_totals(cells: Mapping[str, str | None]) -> dict[str, float]:
    totals = {role: stored_number(cell) for role, cell in cells.items() if is_count(role)}
    return (
        {role: total for role, total in totals.items() if total is not None} if totals.get("n_treat") else {}
    )


def interval_level(cell: str | None) -> float:
    percent = stored_number(cell)
    return percent / 100 if percent and 50 <= percent < 100 else 0.95


def estimate_measure(label: str, is_logged: bool) -> tuple[Measure | None, bool | None]:
    """The measure of an inverse-variance outcome, and whether its estimates are logarithms.

    Both are left to the user where the authors named a ratio but did not have RevMan treat it as one.
    """
    named = measure_named(label)
    if is_logged:
        return named if named and named.is_ratio else Measure.RATIO, True
    return (None, None) if named and named.is_ratio else (named or Measure.DIFFERENCE, None)
