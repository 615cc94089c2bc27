"""The examples in the README and the manual, found afresh each time, so that a new one is tested at once."""

import re
import shlex
from pathlib import Path

from markdown_it import MarkdownIt

PROJECT = Path(__file__).parents[2]
PAGES = (PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md")))


def _tokens(text):
    for block in MarkdownIt().enable("table").parse(text):
        yield from (block, *(block.children or ()))


def command_lines(text):
    """The arguments of each `tare` command in some Markdown, and whether it is inline, not in a block."""
    for token in _tokens(text):
        if token.type in ("code_inline", "code_block", "fence") and token.info not in (
            "python",
            "r",
            "nginx",
        ):
            for found in re.finditer(r"(?:^|[\s(/])tare +(.+?)(?= [|&>]|;|$)", _joined(token), re.MULTILINE):
                yield tuple(shlex.split(found[1], comments=True)), token.type == "code_inline"


def _joined(token):
    return token.content.replace("\\\n", " ")


def blocks(language):
    """Each page's name with each of its blocks of code in that language."""
    return [
        (page.name, token.content)
        for page in PAGES
        for token in _tokens(page.read_text())
        if token.type == "fence" and token.info == language
    ]
