"""An assessor reads a sheet, answers, and compares their answers."""

import secrets
from dataclasses import dataclass

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from sqlalchemy import bindparam, select
from sqlalchemy.orm import contains_eager, defer

from tare.assessing.seat import Seat, Sitting, Task
from tare.domain.base import Normal
from tare.domain.judgements import Domain
from tare.domain.opinions import Strategy
from tare.elicitation import answers
from tare.elicitation.models import Assignment, Stage
from tare.elicitation.names import scrubber
from tare.elicitation.opinions import answers_given, panel
from tare.elicitation.questions import question_for
from tare.elicitation.replies import VERDICT_LABELS, distribution_of, form_values, in_brief, read_reply
from tare.elicitation.scale import Scale
from tare.reviews.access import or_404
from tare.reviews.models import MetaAnalysisRow, SheetVersion, TrialRow
from tare.reviews.trials import current_sheet
from tare.web.context import Id
from tare.web.forms import Form, Posted
from tare.web.templating import page, redirect

router = APIRouter(prefix="/assess/{stage}")

# How many sheets the browser fetches ahead, to carry on with if the network drops.
_SHEETS_AHEAD = 12
_ASKED = (
    select(Assignment, SheetVersion, MetaAnalysisRow.measure)
    .join(Assignment.trial)
    .join(TrialRow.meta_analysis)
    .join(SheetVersion, SheetVersion.trial_id == TrialRow.id)
    .options(contains_eager(Assignment.trial), defer(SheetVersion.sheet))
    .where(Assignment.assessor_id == bindparam("assessor"), Assignment.id == bindparam("assignment"))
    .where(SheetVersion.version == bindparam("version"))
)


@dataclass(frozen=True)
class Peer:
    """A first-round opinion, with nothing to say whose it is."""

    bias: Normal
    rationale: str
    own: bool
    simulated: bool


@router.get("/next")
def next_step(seat: Seat, stage: Stage) -> Response:
    if not seat.may_enter(stage) or not seat.tasks[stage]:
        return redirect("/assess")
    remaining = seat.remaining(stage)
    if not remaining or not seat.may_answer(stage):
        return redirect(f"/assess/{stage}/answers")
    return redirect(remaining[0].url if seat.is_trained(stage) else f"/assess/{stage}/training")


@router.get("/trials/{assignment_id}")
def show_trial(request: Request, seat: Seat, stage: Stage, assignment_id: Id) -> Response:
    return _trial_page(request, seat, stage, assignment_id, None)


def _trial_page(
    request: Request, seat: Sitting, stage: Stage, assignment_id: int, form: Form | None
) -> Response:
    tasks = seat.tasks[stage]
    place = or_404(next((n for n, task in enumerate(tasks) if task.assignment.id == assignment_id), None))
    if not seat.may_answer(stage) or not seat.is_trained(stage):
        return redirect(f"/assess/{stage}/next")
    task, trial = tasks[place], tasks[place].assignment.trial
    question = question_for(trial, current_sheet(seat.db, trial), task.assignment.strategy, seat.code_names)
    if form is None:
        shown = task.reply or task.first_reply
        form = Form(
            {
                **(form_values(shown) if shown else {}),
                "submission": secrets.token_hex(8),
                "revision": task.revision,
            }
        )
    return page(
        request,
        "assessor/trial.html",
        stage=stage,
        task=task,
        declined=VERDICT_LABELS.get(task.reply.verdict) if task.reply else None,
        place=place,
        tasks=tasks,
        ahead=[other.url for other in tasks[place + 1 :] + tasks[:place] if not other.reply][:_SHEETS_AHEAD],
        peers=_peers(seat, trial) if stage is Stage.SECOND_ROUND else [],
        **question.context(form),
    )


def _peers(seat: Sitting, trial: TrialRow) -> list[Peer]:
    peers, scrub = [], scrubber(panel(seat.db, seat.assessor.review_id), anonymous=True)
    for given in answers_given(seat.db, trial.meta_analysis, up_to_round=1, trial_ids=[trial.id]):
        # An answer on a curve would show the curve to somebody who may still give a plain one.
        hidden = given.reply.strategy.shows_evidence and not seat.assessor.plain_final_at
        bias = distribution_of(given.reply, trial.meta_analysis.measure, given.curve)
        if bias and not hidden and not given.exclusion:
            peers.append(
                Peer(
                    bias,
                    scrub(given.reply.rationale),
                    given.assessor is seat.assessor,
                    given.assessor.simulated,
                )
            )
    return sorted(peers, key=lambda peer: (peer.bias.mean, peer.bias.sd, peer.rationale))


@router.post("/trials/{assignment_id}")
def save_answer(request: Request, seat: Seat, stage: Stage, assignment_id: Id, form: Posted) -> Response:
    """Answers in JSON when the page's outbox asks, and with pages otherwise."""
    asked = {"assessor": seat.assessor.id, "assignment": assignment_id, "version": form.whole("sheet")}
    assignment, sheet, measure = or_404(seat.db.execute(_ASKED, asked).first())
    strategy = or_404(form.choice("strategy", Strategy, ""))
    never_shown = strategy.shows_evidence and not (sheet.curve and seat.assessor.plain_final_at)
    if never_shown or stage is not Stage.of(strategy, stage.round) or not seat.may_enter(stage):
        raise HTTPException(404)
    if stage is Stage.SECOND_ROUND and all(task.assignment is not assignment for task in seat.tasks[stage]):
        raise HTTPException(404)
    wants_json = request.headers.get("accept") == "application/json"
    key, based_on = form.text("submission", "Reload the page.", limit=40), form.whole("revision")
    reply = read_reply(form, strategy, measure)
    if reply is None:
        if wants_json:
            return JSONResponse({"problem": " ".join(form.errors.values())}, 422)
        return _trial_page(request, seat, stage, assignment_id, form)
    refusal = answers.save(
        seat.actor, assignment, answers.Submission(reply, sheet, stage.round, key, based_on or 0)
    )
    # Here, so that the locks are not held while this thread hands back to the server.
    seat.db.commit()
    if refusal:
        problem = f"It does not count, because {refusal.reason}. Tare has kept it for the facilitator."
        if wants_json:
            return JSONResponse({"problem": problem}, 409)
        return page(
            request, "error.html", status=409, heading="Your answer was not saved", problems=[problem]
        )
    return JSONResponse({"saved": True}) if wants_json else redirect(f"/assess/{stage}/next", "Saved.")


@router.get("/answers")
def compare_answers(request: Request, seat: Seat, stage: Stage) -> Response:
    if not seat.may_enter(stage):
        return redirect("/assess")
    groups = []
    for row in seat.assessor.review.meta_analyses:
        tasks = [task for task in seat.tasks[stage] if task.assignment.trial.meta_analysis_id == row.id]
        if tasks:
            scale = Scale.of(row, None)
            groups.append((row.outcome or row.title, scale, [_summary(task, scale) for task in tasks]))
    return page(request, "assessor/answers.html", seat=seat, stage=stage, groups=groups)


def _summary(task: Task, scale: Scale) -> tuple[Task, list[str | None], str, Normal | None]:
    judgements = task.assignment.trial.value.judgements
    risks: list[str | None] = [judgements[domain].risk if domain in judgements else None for domain in Domain]
    if task.reply is None:
        return task, risks, "Not answered", None
    return task, risks, in_brief(task.reply), distribution_of(task.reply, scale.measure, task.curve_seen)
