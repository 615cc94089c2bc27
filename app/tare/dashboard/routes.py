from fastapi import APIRouter, Request, Response

from tare.analysis.runs import runs_of
from tare.dashboard.checklist import checklist
from tare.elicitation.progress import progress_of
from tare.reviews.access import Member
from tare.web.templating import page

router = APIRouter()


@router.get("/reviews/{review_id}")
def overview(request: Request, access: Member) -> Response:
    runs = runs_of(access)
    steps = checklist(access, progress_of(access.db, access.review_id), runs) if access.facilitates else []
    return page(
        request,
        "dashboard/overview.html",
        steps=steps,
        next_step=next((step for step in steps if not step.done), None),
        latest={run.meta_analysis_id: run for run in reversed(runs)},
    )
