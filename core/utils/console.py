"""Terminal output: results go to stdout, progress to stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console

# Markup and emoji codes are disabled so that users' text is printed verbatim.
stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

LOG_INTERVAL_SECONDS = 30


def format_duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


@contextmanager
def show_progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Show a progress bar, or periodic lines in a log. Yields `advance_progress(amount)`."""
    from rich import progress

    start_time = last_log_time = time.monotonic()
    completed = 0.0
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=stderr,
        transient=True,
        disable=not stderr.is_terminal,
        speed_estimate_period=600,
    )
    task = bar.add_task(label, total=total)

    def advance_progress(amount: float) -> None:
        nonlocal completed, last_log_time
        completed += amount
        bar.advance(task, amount)
        now = time.monotonic()
        is_due = now - last_log_time > LOG_INTERVAL_SECONDS
        if is_due and not stderr.is_terminal and 0 < completed < total:
            last_log_time = now
            remaining = format_duration((now - start_time) * (total - completed) / completed)
            stderr.print(f"{label}: {completed / total:.0%}, {remaining} left")

    with bar:
        yield advance_progress


def format_table(header: list[str], rows: list[list[str]], text_column_count: int = 1) -> str:
    """Left-align the first `text_column_count` columns. No cell is truncated."""
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index, title in enumerate(header):
        table.add_column(title, justify="left" if index < text_column_count else "right")
    for row in rows:
        table.add_row(*row)
    console = Console(width=10_000, markup=False, emoji=False, color_system=None)
    with console.capture() as capture:
        console.print(table)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())
