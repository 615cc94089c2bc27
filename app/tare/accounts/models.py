from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column, relationship

from tare.db.base import Base, belongs_to


class User(Base):
    __tablename__ = "users"

    email: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    # None until the user follows their link and chooses one.
    password_hash: Mapped[str | None]
    is_admin: Mapped[bool] = mapped_column(default=False)
    disabled: Mapped[bool] = mapped_column(default=False)


class SignIn(Base):
    __tablename__ = "sign_ins"

    user_id: Mapped[int] = belongs_to("users")
    token_hash: Mapped[str] = mapped_column(unique=True)
    expires_at: Mapped[datetime]

    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)


class PasswordLink(Base):
    """A one-use link to choose a password. Without a user it sets up the first administrator."""

    __tablename__ = "password_links"

    user_id: Mapped[int | None] = belongs_to("users")
    token_hash: Mapped[str] = mapped_column(unique=True)
    expires_at: Mapped[datetime]

    user: Mapped[User | None] = relationship()


class Failure(Base):
    """A wrong password or code, counted to slow guessing."""

    __tablename__ = "failures"

    key: Mapped[str] = mapped_column(index=True)
