from fastapi import APIRouter, Request, Response

from tare.reviews.access import Member
from tare.web.templating import page

router = APIRouter()


@router.get("/reviews/{review_id}")
def overview(request: Request, access: Member) -> Response:
    return page(request, "dashboard/overview.html")
