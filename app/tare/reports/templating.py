"""The templates of the pack's files."""

from functools import cache

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from tare.resources import shipped_folder


@cache
def _environment() -> Environment:
    return Environment(
        loader=FileSystemLoader(shipped_folder("templates") / "reports"),
        # The R script and the plain-text guide are given none of the users' text.
        autoescape=select_autoescape(disabled_extensions=("R", "txt"), default=True),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def fill(template: str, **context: object) -> str:
    return _environment().get_template(template).render(context)
