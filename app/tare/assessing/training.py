"""Each stage's lesson, its two checks, and a practice trial for each way of answering."""

from fastapi import APIRouter, HTTPException, Request, Response

from tare.assessing.lessons import CHECKS, invented_scale, practice_question
from tare.assessing.seat import Seat, Sitting
from tare.domain.opinions import Strategy
from tare.elicitation.models import Stage
from tare.elicitation.replies import read_reply
from tare.elicitation.scale import Scale
from tare.web.forms import Form, Posted
from tare.web.templating import page, redirect

router = APIRouter(prefix="/assess/{stage}")


def _syllabus(seat: Sitting, stage: Stage) -> tuple[list[Strategy], Scale]:
    """The ways in which this assessor will answer, and the plain scale of their first trial."""
    tasks = seat.tasks[stage]
    if stage not in CHECKS or not seat.may_enter(stage) or not tasks:
        raise HTTPException(404)
    used = {task.assignment.strategy for task in tasks}
    return [s for s in Strategy if s in used], Scale.of(tasks[0].assignment.trial.meta_analysis, None)


def _lesson(request: Request, seat: Sitting, stage: Stage, form: Form) -> Response:
    strategies, plain = _syllabus(seat, stage)
    return page(
        request,
        "assessor/lesson.html",
        stage=stage,
        strategies=strategies,
        scale=invented_scale(plain, stage is Stage.EVIDENCE),
        basics=stage is Stage.PLAIN or not seat.is_trained(Stage.PLAIN),
        plain=plain,
        checks=CHECKS[stage],
        form=form,
    )


@router.get("/training")
def lesson(request: Request, seat: Seat, stage: Stage) -> Response:
    return _lesson(request, seat, stage, Form())


@router.post("/training")
def mark_checks(request: Request, seat: Seat, stage: Stage, form: Posted) -> Response:
    strategies, _ = _syllabus(seat, stage)
    for check in CHECKS[stage]:
        if explanation := check.options.get(form.raw(check.name), "Choose an answer."):
            form.reject(check.name, explanation)
    if not form.valid:
        return _lesson(request, seat, stage, form)
    return redirect(f"/assess/{stage}/practice/{strategies[0]}", "Both are right. Now try one for practice.")


@router.get("/practice/{strategy}")
@router.post("/practice/{strategy}")
def practise(request: Request, seat: Seat, stage: Stage, strategy: Strategy, form: Posted) -> Response:
    strategies, plain = _syllabus(seat, stage)
    if strategy not in strategies:
        raise HTTPException(404)
    question = practice_question(plain, strategy)
    if request.method != "POST" or not read_reply(form, strategy, plain.measure):
        return page(request, "assessor/practice.html", stage=stage, **question.context(form))
    if later := strategies[strategies.index(strategy) + 1 :]:
        return redirect(
            f"/assess/{stage}/practice/{later[0]}", "Good. Now practise another way of answering."
        )
    if not seat.is_trained(stage):
        seat.assessor.trained = (*seat.assessor.trained, stage)
    return redirect(f"/assess/{stage}/next", "Practice is over. From here on, your answers count.")
