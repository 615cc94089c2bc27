"""The least change at which an interval's limit crosses a point."""

from collections.abc import Callable

import numpy as np

from tare.stats.arrays import Floats, Indices

# Takes which searches are wanted and an amount for each. Gives medians and limits, a row each.
Refitter = Callable[[Indices, Floats], Floats]


def side(quantiles: Floats, point: float) -> Floats:
    """1 for an interval wholly above the point, -1 for one wholly below, else 0."""
    sides: Floats = (quantiles[..., 1] > point).astype(float) - (quantiles[..., 2] < point)
    return sides


def least_change(
    refit: Refitter, count: int, base: Floats, point: float, amounts: Floats, tolerance: float
) -> tuple[Floats, Floats]:
    """Each search's amount (NaN if none) and the quantiles just beyond it.

    A large bias widens an interval as well as moving it, so a conclusion can change and change back.
    The amounts are therefore tried in turn, as is the bottom of any dip between them, and the first step
    that changes it is then narrowed.
    """
    start = side(base, point)

    def margin(quantiles: Floats) -> Floats:
        """Positive while the conclusion holds."""
        below, above = quantiles[..., 1] - point, point - quantiles[..., 2]
        return below if start > 0 else above if start < 0 else -np.maximum(below, above)

    low, high = np.zeros(count), np.full(count, np.nan)
    held, lost = np.full(count, margin(base)), np.zeros(count)
    beyond = np.full((count, 3), np.nan)

    def try_at(which: Indices, amount: Floats) -> None:
        quantiles = refit(which, amount)
        margins, changed = margin(quantiles), side(quantiles, point) != start
        kept, tipped = which[~changed], which[changed]
        low[kept], held[kept] = amount[~changed], margins[~changed]
        high[tipped], lost[tipped], beyond[tipped] = amount[changed], margins[changed], quantiles[changed]

    def crossing() -> Floats:
        amount: Floats = low + (high - low) * held / np.maximum(held - lost, 1e-300)
        return amount

    tried, history = [0.0, *amounts], [held.copy()]
    for step, amount in enumerate(amounts, start=1):
        if not len(which := np.flatnonzero(np.isnan(high))):
            break
        try_at(which, np.full(len(which), amount))
        history.append(held.copy())
        if step < 2:
            continue
        before, middle, after = last = np.array(history[-3:])
        # A dip that is shallow beside the margin that remains cannot reach zero.
        dips = (middle < np.minimum(before, after)) & (middle < 2 * (np.maximum(before, after) - middle))
        if len(which := np.flatnonzero(dips & np.isnan(high))):
            square, linear, _ = np.polyfit(tried[step - 2 : step + 1], last[:, which], 2)
            low[which], held[which] = tried[step - 2], before[which]
            try_at(which, -linear / (2 * square))
            which = which[np.isnan(high[which])]
            low[which], held[which] = amount, after[which]
    for attempt in range(60):
        if not len(which := np.flatnonzero(high - low > tolerance)):
            break
        # Stepping just past the interpolated crossing closes the bracket from its farther end.
        guess = crossing() if attempt % 4 < 3 else (low + high) / 2
        try_at(which, (guess + 0.45 * tolerance * np.where(high - guess > guess - low, 1, -1))[which])
    return crossing(), beyond
