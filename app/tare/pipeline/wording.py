"""Pieces of the sentences that go with a result."""

from collections.abc import Iterable


def listed(names: Iterable[str]) -> str:
    """Sorted, so that a sentence does not depend on the order of rows."""
    *others, last = sorted(names)
    return f"{', '.join(others)} and {last}" if others else last
