"""Signing in and out, and choosing a password from a link."""

import re

from fastapi import APIRouter, Request, Response

from tare.accounts import service, throttle
from tare.accounts.access import STAFF_COOKIE
from tare.accounts.models import User
from tare.accounts.tokens import remember
from tare.web.context import Db
from tare.web.forms import Posted
from tare.web.rules import PUBLIC
from tare.web.templating import page, redirect

router = APIRouter(dependencies=PUBLIC)

_WRONG_PASSWORDS_ALLOWED = 10


@router.get("/sign-in")
def sign_in_form(request: Request) -> Response:
    return page(request, "accounts/sign_in.html")


@router.post("/sign-in")
def sign_in(request: Request, db: Db, form: Posted, next: str = "/") -> Response:
    email = form.text("email", "Enter your email address.").lower()
    user = service.find_user(db, email)
    failure = throttle.attempt(db, f"account {email}", _WRONG_PASSWORDS_ALLOWED)
    if failure and service.password_is_right(user, form.raw("password")) and user:
        db.delete(failure)
        return _signed_in(request, db, user, next if re.fullmatch(r"/(\w[\w/.-]*)?", next) else "/")
    form.reject("password", "The email address or the password is wrong." if failure else throttle.MESSAGE)
    return page(request, "accounts/sign_in.html", form=form, status=422 if failure else 429)


@router.post("/sign-out")
def sign_out(request: Request, db: Db) -> Response:
    service.sign_out(db, request.cookies.get(STAFF_COOKIE, ""))
    response = redirect("/sign-in", "You have signed out.")
    response.delete_cookie(STAFF_COOKIE)
    return response


@router.get("/welcome/{token}")
def password_form(request: Request, db: Db, token: str) -> Response:
    link = service.find_link(db, token)
    return page(request, "accounts/welcome.html", link=link, status=200 if link else 404)


@router.post("/welcome/{token}")
def choose_password(request: Request, db: Db, form: Posted, token: str) -> Response:
    link = service.find_link(db, token, lock=True)
    if not link:
        return page(request, "accounts/welcome.html", link=None, status=404)
    if len(form.raw("password")) < service.MIN_PASSWORD_LENGTH:
        form.reject("password", f"Use at least {service.MIN_PASSWORD_LENGTH} characters.")
    if not link.user:
        name, email = form.text("name", "Enter your name."), form.email("email", "Enter your email address.")
    if not form.valid:
        return page(request, "accounts/welcome.html", link=link, form=form)
    user = link.user or service.create_user(db, email, name, is_admin=True)
    db.delete(link)
    service.set_password(db, user, service.hash_password(form.raw("password")))
    return _signed_in(request, db, user, "/")


def _signed_in(request: Request, db: Db, user: User, destination: str) -> Response:
    response = redirect(destination)
    remember(request, response, STAFF_COOKIE, service.sign_in(db, user), service.SIGN_IN_LIFETIME)
    return response
