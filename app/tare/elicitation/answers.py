"""Stores answers. Whatever arrives is kept: a refusal only stops it from counting."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import bindparam, insert, select, update

from tare.audit.models import Action
from tare.audit.service import Actor
from tare.db.base import Base
from tare.elicitation.assessors import make_plain_answers_final
from tare.elicitation.models import Answer, Assignment, Refusal, Reply, Stage, StageState
from tare.elicitation.stages import states_of
from tare.errors import InputError
from tare.reviews.models import SheetVersion


class _Earlier(NamedTuple):
    id: int
    revision: int | None
    submission: str
    reply: Reply
    current: bool
    transcribed: bool
    refusal: Refusal | None
    basis: str


# A workshop may save hundreds of answers a second, so a save bypasses the ORM's bookkeeping.
_ANSWERS, _SHEETS = (Base.metadata.tables[model.__tablename__] for model in (Answer, SheetVersion))
_EARLIER = (
    select(*_ANSWERS.c[_Earlier._fields[:-1]], _SHEETS.c.basis)
    .filter_by(assignment_id=bindparam("assignment"), round=bindparam("round"))
    .join_from(_ANSWERS, _SHEETS)
)
_ADD, _SUPERSEDE = insert(_ANSWERS), update(_ANSWERS).filter_by(id=bindparam("old")).values(current=False)


@dataclass(frozen=True)
class Submission:
    reply: Reply
    sheet: SheetVersion
    round: int = 1
    # The page that sent it, and the revision which that page was showing.
    key: str = ""
    based_on: int = 0


def save(actor: Actor, assignment: Assignment, sent: Submission) -> Refusal | None:
    """An assessor's own answer. The caller holds the assessor's row, so their saves take turns."""
    state, earlier, current = _situation(actor, assignment, sent)
    same_page = current is not None and current.submission == sent.key
    if current and same_page and current.reply == sent.reply:
        return None
    repeats = [answer for answer in earlier if (answer.submission, answer.reply) == (sent.key, sent.reply)]
    refusal = _closed(state, assignment, sent)
    if not sent.reply.strategy.shows_evidence and assignment.assessor.plain_final_at:
        refusal = Refusal.ALREADY_FINAL
    overtaken = any(answer.revision for answer in repeats) or not same_page
    could_count = refusal in (None, Refusal.STAGE_CLOSED)
    if could_count and current and current.revision != sent.based_on and overtaken:
        refusal = Refusal.NEWER_ANSWER
    if not (refusal and repeats):
        _store(actor, assignment, sent, current, refusal, transcribed=False)
    return refusal


def transcribe(actor: Actor, assignment: Assignment, sent: Submission, *, transcribed: bool = True) -> bool:
    """A facilitator enters an answer for an assessor. Returns whether it was new."""
    assessor, plain = assignment.assessor, not sent.reply.strategy.shows_evidence
    actor.db.refresh(assessor, with_for_update={"key_share": True})
    state, _, current = _situation(actor, assignment, sent)
    if current and (current.reply, current.basis) == (sent.reply, sent.sheet.basis):
        return False
    whose = f"{assessor.label}, {assignment.trial.name}"
    if state is StageState.WAITING:
        raise InputError(f"{whose}: open {Stage.of(sent.reply.strategy, sent.round).phrase} first.")
    if refusal := _closed(StageState.OPEN if state is StageState.CLOSED else state, assignment, sent):
        raise InputError(f"{whose}: this answer cannot count, because {refusal.reason}.")
    if sent.sheet.basis != assignment.trial.basis:
        raise InputError(
            f"{whose}: the trial's judgements or scale have changed since they saw its sheet. "
            "Ask them again, on their device or on newly printed forms."
        )
    same_question = current is not None and current.basis == sent.sheet.basis
    if transcribed and current and same_question and not current.transcribed:
        raise InputError(f"{whose}: they have answered themselves. Leave that one out.")
    # Paper forms are typed in after the event, so a final plain answer may still arrive, or be retyped.
    if plain and assessor.plain_final_at and current and not (current.transcribed and same_question):
        raise InputError(f"{whose}: this answer cannot change, because {Refusal.ALREADY_FINAL.reason}.")
    if not plain:
        if sent.sheet.curve is None:
            raise InputError(f"{whose}: the trial has no evidence curve. Choose the evidence first.")
        make_plain_answers_final(actor, assessor)
    _store(actor, assignment, sent, current, None, transcribed=transcribed)
    return True


def accept(actor: Actor, refused: Answer) -> None:
    """Counts an answer that arrived while its stage was closed."""
    actor.db.refresh(refused.assignment.assessor, with_for_update={"key_share": True})
    others = _earlier(actor, refused.assignment_id, refused.round)
    later = [a for a in others if a.id > refused.id and a.refusal in (None, Refusal.STAGE_CLOSED)]
    if refused.refusal is not Refusal.STAGE_CLOSED or later:
        raise InputError(
            "Only an assessor's latest answer, sent while the stage was closed, can be accepted."
        )
    sent = Submission(refused.reply, refused.sheet, refused.round, refused.submission)
    transcribe(actor, refused.assignment, sent, transcribed=False)


def set_exclusion(actor: Actor, answer: Answer, reason: str) -> None:
    """An empty reason restores the answer."""
    stage = Stage.of(answer.reply.strategy, answer.round)
    if states_of(actor.db, actor.review_id)[stage] is not StageState.LOCKED or not answer.current:
        raise InputError(f"Lock {stage.phrase} before you exclude any of its answers.")
    answer.exclusion = reason
    whose = f"{answer.assignment.assessor.pseudonym} on {answer.assignment.trial.name}"
    actor.record(Action.ANSWER_EXCLUDED if reason else Action.ANSWER_RESTORED, whose)


def _earlier(actor: Actor, assignment_id: int, round: int) -> list[_Earlier]:
    return list(
        map(_Earlier._make, actor.db.execute(_EARLIER, {"assignment": assignment_id, "round": round}))
    )


def _situation(
    actor: Actor, assignment: Assignment, sent: Submission
) -> tuple[StageState, list[_Earlier], _Earlier | None]:
    # Holding the stage means that a lock either waits for this answer or is seen by it.
    state = states_of(actor.db, actor.review_id, hold=True)[Stage.of(sent.reply.strategy, sent.round)]
    earlier = _earlier(actor, assignment.id, sent.round)
    return state, earlier, next((answer for answer in earlier if answer.current), None)


def _closed(state: StageState, assignment: Assignment, sent: Submission) -> Refusal | None:
    if state is StageState.LOCKED:
        return Refusal.STAGE_LOCKED
    if sent.reply.strategy is not assignment.strategy:
        return Refusal.REALLOCATED
    return None if state is StageState.OPEN else Refusal.STAGE_CLOSED


def _store(
    actor: Actor,
    assignment: Assignment,
    sent: Submission,
    current: _Earlier | None,
    refusal: Refusal | None,
    *,
    transcribed: bool,
) -> None:
    revision = None if refusal else 1 + ((current.revision or 0) if current else 0)
    if current and not refusal:
        actor.db.execute(_SUPERSEDE, {"old": current.id})
    row = {
        "assignment_id": assignment.id,
        "sheet_id": sent.sheet.id,
        "round": sent.round,
        "revision": revision,
        "submission": sent.key,
        "reply": sent.reply,
        "verdict": sent.reply.verdict,
        "transcribed": transcribed,
        "refusal": refusal,
        "current": not refusal,
    }
    actor.db.execute(_ADD, row)
    detail = f"{assignment.assessor.pseudonym} on {assignment.trial.name}, round {sent.round}"
    if refusal:
        actor.record_now(Action.ANSWER_REFUSED, f"{detail}: {refusal.reason}")
    else:
        actor.record_now(Action.ANSWER_SAVED, f"{detail}, revision {revision}{', transcribed' * transcribed}")
