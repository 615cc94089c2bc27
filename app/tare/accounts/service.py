"""Accounts, passwords and sign-ins."""

from datetime import timedelta

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from tare.accounts.models import PasswordLink, SignIn, User
from tare.accounts.tokens import hashed, new_token
from tare.audit.models import Action
from tare.audit.service import Actor
from tare.db.base import now

SIGN_IN_LIFETIME = timedelta(hours=12)
LINK_LIFETIME = timedelta(days=3)
MIN_PASSWORD_LENGTH = 12

_hasher = PasswordHasher()


def acting(db: Session, user: User) -> Actor:
    return Actor(db, "Administrator" if user.is_admin else "User", user.id)


def find_user(db: Session, email: str) -> User | None:
    return db.scalar(select(User).where(User.email == email.lower()))


def create_user(db: Session, email: str, name: str, *, is_admin: bool = False) -> User:
    user = User(email=email.lower(), name=name, is_admin=is_admin)
    db.add(user)
    db.flush()
    acting(db, user).record(Action.ACCOUNT_CREATED)
    return user


def hash_password(password: str) -> str:
    return _hasher.hash(password)


def set_password(db: Session, user: User, password_hash: str) -> None:
    user.password_hash = password_hash
    db.execute(delete(SignIn).where(SignIn.user_id == user.id))
    db.execute(delete(PasswordLink).where(PasswordLink.user_id == user.id))
    acting(db, user).record(Action.PASSWORD_SET)


def password_is_right(user: User | None, password: str) -> bool:
    if not user or not user.password_hash or user.disabled:
        # Takes as long as a real check, so timing does not tell who has an account.
        _hasher.hash(password)
        return False
    try:
        return _hasher.verify(user.password_hash, password)
    except VerificationError:
        return False


def password_link(db: Session, user: User | None) -> str:
    """The path of a new link, which replaces any earlier one."""
    token, user_id = new_token(), user.id if user else None
    db.execute(delete(PasswordLink).where(PasswordLink.user_id == user_id))
    db.add(PasswordLink(user_id=user_id, token_hash=hashed(token), expires_at=now() + LINK_LIFETIME))
    return f"/welcome/{token}"


def set_up_link(db: Session) -> str | None:
    """The path at which to make the first administrator, while there is none."""
    return None if db.scalar(select(User.id).where(User.is_admin).limit(1)) else password_link(db, None)


def find_link(db: Session, token: str, *, lock: bool = False) -> PasswordLink | None:
    query = select(PasswordLink).where(
        PasswordLink.token_hash == hashed(token), PasswordLink.expires_at > now()
    )
    return db.scalar(query.with_for_update() if lock else query)


def sign_in(db: Session, user: User) -> str:
    token = new_token()
    db.execute(delete(SignIn).where(SignIn.expires_at < now()))
    db.add(SignIn(user_id=user.id, token_hash=hashed(token), expires_at=now() + SIGN_IN_LIFETIME))
    acting(db, user).record(Action.SIGNED_IN)
    return token


def signed_in_user(db: Session, token: str | None) -> User | None:
    if not token:
        return None
    found = db.scalar(select(SignIn).where(SignIn.token_hash == hashed(token), SignIn.expires_at > now()))
    return found.user if found and not found.user.disabled else None


def sign_out(db: Session, token: str) -> None:
    db.execute(delete(SignIn).where(SignIn.token_hash == hashed(token)))
