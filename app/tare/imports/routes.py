"""Every page of the import, as one router."""

from fastapi import APIRouter

from tare.imports import corrections, mapping, previews, typing_in, uploads

router = APIRouter()
for part in (uploads, mapping, previews, typing_in, corrections):
    router.include_router(part.router)
