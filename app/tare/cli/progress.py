"""Shows the progress of long work on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def terminal_progress() -> Iterator[Callable[[str, float | None], None]]:
    """A live bar on a terminal, and otherwise a line for each new message."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        bar.add_task("", total=None)
        # Only the task itself can go back to having no total.
        (task,) = bar.tasks

        def report(message: str, fraction: float | None) -> None:
            if not console.is_terminal and message != task.description:
                console.out(message, highlight=False)
            task.total = None if fraction is None else 1.0
            bar.update(task.id, description=message, completed=fraction or 0.0)

        yield report
