"""How things are timed, and how each finding is printed."""

import statistics
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Bench:
    seed: int
    folder: Path
    # A quick run only shows that everything still works. Its figures mean nothing.
    quick: bool

    def size(self, full, quick):
        return quick if self.quick else full

    def median(self, work, repeats):
        """Wall-clock seconds."""
        return statistics.median(timed(work)[1] for _ in range(self.size(repeats, 1)))

    def in_turns(self, rounds, *measures):
        """The least of each measure. A shared machine's speed drifts, so what is compared must alternate."""
        found = [[measure() for measure in measures] for _ in range(self.size(rounds, 1))]
        return [min(each) for each in zip(*found, strict=True)]


def timed(work, *arguments, **keywords):
    start = time.perf_counter()
    return work(*arguments, **keywords), time.perf_counter() - start


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


@dataclass(frozen=True)
class Row:
    work: str
    through: str
    figure: str
    peer: str = ""
    target: str = ""
    met: bool | None = None

    def __str__(self):
        verdict = {None: "", True: "met", False: "**missed**"}[self.met]
        return f"| {' | '.join((self.work, self.through, self.figure, self.peer, self.target, verdict))} |"


HEADING = "| Work | Through | Tare | Peer | Target | Verdict |\n|---|---|---|---|---|---|"


def within(work, through, seconds, limit=None, detail=""):
    target = (f"under {duration(limit)}", bool(seconds < limit)) if limit else ()
    return Row(work, through, duration(seconds) + detail, "", *target)


def against(work, seconds, peer, peer_seconds, times=None):
    ratio = peer_seconds / seconds
    said = f"{peer}: {duration(peer_seconds)} ({ratio:,.{0 if ratio >= 20 else 1}f}×)"
    return Row(
        work, "Python", duration(seconds), said, *((f"{times}×", bool(ratio >= times)) if times else ())
    )
