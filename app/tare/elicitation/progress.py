"""Who has answered what. Nothing here reads an answer's values."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from tare.domain.opinions import Strategy
from tare.elicitation.models import Answer, Assessor, Assignment, Stage, StageState, Verdict
from tare.elicitation.opinions import panel
from tare.elicitation.stages import States, states_of
from tare.reviews.models import SheetVersion, TrialRow


class Cell(NamedTuple):
    """One assignment, and how far it has got."""

    assignment_id: int
    assessor_id: int
    trial_id: int
    strategy: Strategy
    answered: bool
    gave_opinion: bool
    revisited: bool


@dataclass
class Cover:
    """The opinions on one trial by one strategy."""

    given: int = 0
    expected: list[Cell] = field(default_factory=list)
    lost: int = 0

    @property
    def total(self) -> int:
        return self.given + len(self.expected)


def may_revisit(assessor: Assessor, strategy: Strategy) -> bool:
    """Only somebody who has never seen a curve can still give a plain answer."""
    return strategy.shows_evidence == (assessor.plain_final_at is not None)


@dataclass(frozen=True)
class Progress:
    assessors: dict[int, Assessor]
    states: States
    cells: list[Cell]

    def may_use(self, assessor: Assessor, strategy: Strategy) -> bool:
        if assessor.left_at or self.states[Stage.of(strategy)] is StageState.LOCKED:
            return False
        return strategy.shows_evidence or assessor.plain_final_at is None

    def usable(self) -> dict[int, frozenset[Strategy]]:
        return {
            key: frozenset(s for s in Strategy if self.may_use(a, s)) for key, a in self.assessors.items()
        }

    def ticks(self, stage: Stage) -> dict[int, list[bool]]:
        """For each assessor, whether each of their trials in the stage is done."""
        ticks: dict[int, list[bool]] = {key: [] for key in self.assessors}
        strategies = {strategy for strategy in Strategy if Stage.of(strategy) is stage}
        for cell in self.cells:
            if cell.strategy in strategies:
                ticks[cell.assessor_id].append(cell.answered)
            elif (
                not strategies
                and cell.gave_opinion
                and may_revisit(self.assessors[cell.assessor_id], cell.strategy)
            ):
                ticks[cell.assessor_id].append(cell.revisited)
        return ticks

    def tally(self, stage: Stage) -> tuple[int, int]:
        """Answers given, and answers asked for."""
        counts = Counter(tick for ticks in self.ticks(stage).values() for tick in ticks)
        return counts[True], counts.total()

    def cover(self) -> dict[tuple[int, Strategy], Cover]:
        cover: dict[tuple[int, Strategy], Cover] = defaultdict(Cover)
        usable = self.usable()
        for cell in self.cells:
            found = cover[cell.trial_id, cell.strategy]
            if cell.gave_opinion:
                found.given += 1
            elif not cell.answered and cell.strategy in usable[cell.assessor_id]:
                found.expected.append(cell)
            else:
                found.lost += 1
        return cover


def progress_of(db: Session, review_id: int | None, *, only: Assessor | None = None) -> Progress:
    assessors = {assessor.id: assessor for assessor in ([only] if only else panel(db, review_id))}
    own = Assignment.assessor_id.in_(assessors), ~TrialRow.removed
    counted = (
        select(
            Answer.assignment_id, Answer.round, (Answer.verdict == Verdict.OPINION) & (Answer.exclusion == "")
        )
        .join(Answer.assignment)
        .join(Assignment.trial)
        .join(Answer.sheet)
        .where(*own, Answer.current, SheetVersion.basis == TrialRow.basis)
        .order_by(Answer.round)
    )
    connection = db.connection()
    answers = {
        key: (bool(gave_opinion), number == 2) for key, number, gave_opinion in connection.execute(counted)
    }
    assignments = select(Assignment.id, Assignment.assessor_id, Assignment.trial_id, Assignment.strategy)
    cells = [
        Cell(key, assessor_id, trial_id, strategy, key in answers, *answers.get(key, (False, False)))
        for key, assessor_id, trial_id, strategy in connection.execute(
            assignments.join(Assignment.trial).where(*own).order_by(Assignment.position)
        )
    ]
    return Progress(assessors, states_of(db, review_id), cells)
