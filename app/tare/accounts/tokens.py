"""Secrets that stand for a sign-in or a link. Only their hashes are stored."""

import hashlib
import secrets
from datetime import timedelta

from fastapi import Request, Response


def new_token() -> str:
    return secrets.token_urlsafe(24)


def hashed(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def remember(request: Request, response: Response, cookie: str, token: str, lifetime: timedelta) -> None:
    # A Secure cookie would never come back on a workshop's plain-HTTP network.
    secure = request.url.scheme == "https" or request.app.state.settings.public_url.startswith("https:")
    response.set_cookie(
        cookie, token, int(lifetime.total_seconds()), httponly=True, secure=secure, samesite="lax"
    )
