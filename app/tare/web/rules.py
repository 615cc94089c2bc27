"""Deny by default: the app refuses to start if a route declares no access rule."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from fastapi import Depends, FastAPI
from fastapi.dependencies.models import Dependant
from fastapi.routing import iter_route_contexts

Rule = TypeVar("Rule", bound=Callable[..., Any])

_RULES: set[Callable[..., Any]] = set()


def rule(dependency: Rule) -> Rule:
    """Marks a dependency as one that decides who may use a route."""
    _RULES.add(dependency)
    return dependency


@rule
async def anyone() -> None:
    """No sign-in is needed."""


PUBLIC = [Depends(anyone)]


def routes_with_rules(app: FastAPI) -> Iterator[tuple[str, str, set[str]]]:
    """Each route's method and path, with the names of the rules that guard it."""
    for route in iter_route_contexts(app.routes):
        dependant = getattr(route, "dependant", None)
        for method in sorted((route.methods or set()) - {"HEAD"}):
            yield method, str(route.path), set(_rules_in(dependant)) if dependant else set()


def require_rules(app: FastAPI) -> None:
    unguarded = [f"{method} {path}" for method, path, rules in routes_with_rules(app) if not rules]
    if unguarded:
        raise RuntimeError(f"These routes declare no access rule: {', '.join(unguarded)}")


def _rules_in(dependant: Dependant) -> Iterator[str]:
    for dependency in dependant.dependencies:
        if dependency.call in _RULES:
            yield dependency.call.__name__
        yield from _rules_in(dependency)
