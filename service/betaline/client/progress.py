"""A progress bar, for a person who is watching. A log gets none."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeAlias

# Takes what is going on, and the share of it that is done, if that is known.
Show: TypeAlias = Callable[[str, float | None], None]

_WIDTH = 30


def progress_bar(*, is_wanted: bool) -> AbstractContextManager[Show]:
    if is_wanted and type(sys.stderr).__module__.startswith("ipykernel"):
        return _in_a_notebook()
    if is_wanted and sys.stderr is not None and sys.stderr.isatty():
        return _on_a_terminal()
    return nullcontext(lambda _stage, _share: None)


@contextmanager
def _on_a_terminal() -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import Progress, TaskID

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False) as bar:
        tasks: dict[str, TaskID] = {}

        def show(stage: str, share: float | None) -> None:
            if stage not in tasks:
                for earlier in tasks.values():
                    bar.update(earlier, visible=False)
                tasks[stage] = bar.add_task(stage, total=None if share is None else 1)
            bar.update(tasks[stage], completed=share, visible=True)

        yield show


@contextmanager
def _in_a_notebook() -> Iterator[Show]:
    """rich would need ipywidgets there, so this writes over one line."""
    written = ""

    def write(line: str) -> None:
        nonlocal written
        if line != written:
            print(f"\r{line.ljust(len(written))}\r", end="", file=sys.stderr, flush=True)
            written = line

    def show(stage: str, share: float | None) -> None:
        write(stage if share is None else f"{stage} {'█' * round(share * _WIDTH):░<{_WIDTH}} {share:.0%}")

    try:
        yield show
    finally:
        write("")
