"""Settings, read from TARE_* environment variables."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TARE_", env_ignore_empty=True)

    data: Path = Field(default_factory=lambda: user_data_path("tare"))
    database_url: str | None = None
    host: str = "127.0.0.1"
    port: int = 8000
    base_url: str | None = None
    allowed_hosts: str = ""
    smtp_host: str | None = None
    smtp_port: int = 587
    smtp_username: str | None = None
    smtp_password: SecretStr | None = None
    smtp_starttls: bool = True
    mail_from: str = "tare@localhost"
    job_stale_seconds: float = 30

    @property
    def public_url(self) -> str:
        """The start of every link that leaves the browser. Never taken from a request, which can lie."""
        return (self.base_url or f"http://{self.host}:{self.port}").rstrip("/")

    def data_folder(self) -> Path:
        self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.data.chmod(0o700)
        return self.data
