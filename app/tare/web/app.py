"""Puts the web app together."""

import re

from anyio import Semaphore
from fastapi import Depends, FastAPI
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.staticfiles import StaticFiles
from fastapi.telemetry import TelemetryConfig
from sqlalchemy import select

from tare.accounts import routes as accounts
from tare.analysis import routes as analysis
from tare.api import routes as api
from tare.assessing import routes as assessing
from tare.assessing.saving import batches_for
from tare.dashboard import routes as dashboard
from tare.db.engine import POOL_SIZE, Database
from tare.elicitation.unblinding import watch_shared_browsers
from tare.evidence import routes as evidence
from tare.imports import routes as imports
from tare.jobs import routes as jobs
from tare.manual import routes as manual
from tare.operations import routes as operations
from tare.results import routes as results
from tare.reviews import routes as reviews
from tare.web.context import Db
from tare.web.errors import handle_errors
from tare.web.rules import PUBLIC, require_rules
from tare.web.security import SecurityMiddleware
from tare.web.templating import STATIC
from tare.workshop import routes as workshop

_ROUTERS = (
    assessing.router,
    accounts.router,
    reviews.router,
    dashboard.router,
    workshop.router,
    analysis.router,
    evidence.router,
    results.router,
    jobs.router,
    imports.router,
    operations.router,
    api.router,
    manual.router,
)


def create_app(database: Database) -> FastAPI:
    settings = database.settings
    # Telemetry would export addresses, some of which hold a secret.
    silent: TelemetryConfig = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
    # A router that takes uploads sets its own, larger limit.
    app = FastAPI(title="Tare", openapi_url=None, max_body_size=2**20, telemetry=silent)
    app.state.settings = settings
    app.state.database = database
    app.state.demo = False
    app.state.connections = Semaphore(POOL_SIZE)
    app.state.saves = batches_for(database)

    @app.get("/healthz", dependencies=PUBLIC)
    def health(db: Db) -> dict[str, str]:
        db.execute(select(1))
        return {"status": "ok"}

    for router in _ROUTERS:
        app.include_router(router, dependencies=[Depends(watch_shared_browsers)])
    require_rules(app)
    app.mount("/static", StaticFiles(directory=STATIC))
    handle_errors(app)

    hosts = ["localhost", "127.0.0.1", "[::1]", re.sub(r"^https?://|:\d+$", "", settings.public_url)]
    hosts += settings.allowed_hosts.replace(",", " ").split()
    app.add_middleware(GZipMiddleware, compresslevel=5)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)
    app.add_middleware(SecurityMiddleware)
    return app
