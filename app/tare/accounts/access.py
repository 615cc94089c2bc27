"""Access rules that need only an account."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request

from tare.accounts.models import User
from tare.accounts.service import signed_in_user
from tare.web.context import Db
from tare.web.errors import SignInNeededError
from tare.web.rules import rule

STAFF_COOKIE = "tare_staff"


@rule
def staff(request: Request, db: Db) -> User:
    user = signed_in_user(db, request.cookies.get(STAFF_COOKIE))
    if not user:
        raise SignInNeededError("/sign-in")
    request.state.user = user
    return user


Staff = Annotated[User, Depends(staff)]


@rule
async def administrator(user: Staff) -> User:
    if not user.is_admin:
        raise HTTPException(403)
    return user


Administrator = Annotated[User, Depends(administrator)]
