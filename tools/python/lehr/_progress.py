"""Shows the progress of tune(): the runner's output, and a bar in a terminal or a notebook."""

import re
import sys
import time
from collections.abc import Mapping
from typing import Any

_REFRESH_SECONDS = 0.1
_BAR_WIDTH = 24
_SUCCESS_LINE = re.compile(r"trial \d+( repeat \d+)? (complete|pruned|paused)\b")


def _is_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


class ProgressLog:
    """Prints the runner's output to stderr, unless `is_quiet`."""

    def __init__(self, is_quiet: bool) -> None:
        self._is_quiet = is_quiet

    def write_line(self, line: str) -> None:
        sys.stderr.write(line)

    def handle_event(self, event: Mapping[str, Any]) -> None:
        if event["event"] == "output" and not self._is_quiet:
            self.write_line(event["text"])

    def draw_bar(self) -> None:
        pass

    def hide_bar(self) -> None:
        """Must precede other output."""

    def close(self) -> None:
        pass


class _ProgressBar(ProgressLog):
    def __init__(self, is_quiet: bool, is_maximized: bool) -> None:
        super().__init__(is_quiet)
        self._select_best = max if is_maximized else min
        self._start_time = time.monotonic()
        self._next_draw_time = 0.0
        self._initial_count = self._finished_count = 0
        self._paused_numbers: set[int] = set()
        self._max_trials: int | None = None
        self._best_value: float | None = None
        self._is_started = False

    def handle_event(self, event: Mapping[str, Any]) -> None:
        super().handle_event(event)
        if event["event"] == "started":
            self._is_started = True
            self._initial_count = self._finished_count = event["finished_count"]
            self._max_trials, self._best_value = event["max_trials"], event["best_value"]
        elif event["event"] == "run" and not event["repeat"] and event["state"] != "interrupted":
            self._finished_count += event["number"] not in self._paused_numbers
            if event["outcome_code"] == "paused":
                self._paused_numbers.add(event["number"])
            if event["state"] == "complete" and not event.get("breaks_limit"):
                values = (self._best_value, event["value"])
                self._best_value = self._select_best(item for item in values if item is not None)
        if self._is_started:
            self.draw_bar()

    def format_status(self) -> str:
        count, total = self._finished_count, self._max_trials
        parts = [f"{count}/{total} trials ({count / total:.0%})" if total else f"{count} trials"]
        if total and self._initial_count < count < total:
            trial_seconds = (time.monotonic() - self._start_time) / (count - self._initial_count)
            minutes, seconds = divmod(round(trial_seconds * (total - count)), 60)
            parts.append(f"{minutes} min {seconds} s left" if minutes else f"{seconds} s left")
        if self._best_value is not None:
            parts.append(f"best {self._best_value:.6g}")
        return ", ".join(parts)


class _TerminalBar(_ProgressBar):
    """Keeps the bar in the last line, below the runner's output."""

    _drawn_length = 0

    def _replace_bar(self, text: str) -> None:
        erase = f"\r{' ' * self._drawn_length}\r" if self._drawn_length else ""
        sys.stderr.write(erase + text)
        sys.stderr.flush()

    def write_line(self, line: str) -> None:
        self._replace_bar(line)
        self._drawn_length = 0

    def hide_bar(self) -> None:
        self.write_line("")

    def draw_bar(self) -> None:
        import shutil

        text = self.format_status()
        if self._max_trials:
            filled = "#" * min(_BAR_WIDTH, _BAR_WIDTH * self._finished_count // self._max_trials)
            text = f"[{filled:.<{_BAR_WIDTH}}] {text}"
        text = text[: shutil.get_terminal_size().columns - 1]
        self._replace_bar(text)
        self._drawn_length = len(text)

    def close(self) -> None:
        if self._drawn_length:
            sys.stderr.write("\n")


class _NotebookBar(_ProgressBar):
    """Updates one HTML output, which needs no widgets, in place of a line for each trial."""

    _display_handle: Any = None

    def write_line(self, line: str) -> None:
        if not _SUCCESS_LINE.match(line):
            sys.stderr.write(line)

    def draw_bar(self) -> None:
        if time.monotonic() < self._next_draw_time:
            return
        self._next_draw_time = time.monotonic() + _REFRESH_SECONDS
        status = self.format_status()
        bar = f'<progress value="{self._finished_count}" max="{self._max_trials}"></progress> '
        markup = (bar if self._max_trials else "") + status
        bundle = {"text/plain": status, "text/html": markup}
        if self._display_handle is None:
            display = sys.modules["IPython"].display.display
            self._display_handle = display(bundle, raw=True, display_id=True)
        else:
            self._display_handle.update(bundle, raw=True)

    def close(self) -> None:
        self._next_draw_time = 0
        if self._is_started:
            self.draw_bar()


def make_progress_log(
    *, is_quiet: bool, show_bar: bool | None, is_in_process: bool, is_maximized: bool
) -> ProgressLog:
    """If `show_bar` is None, there is a bar unless the objective's output would overwrite it."""
    if show_bar is None:
        is_terminal = sys.stderr is not None and sys.stderr.isatty() and not is_in_process
        show_bar = not is_quiet and (is_terminal or _is_notebook())
    if not show_bar:
        return ProgressLog(is_quiet)
    return (_NotebookBar if _is_notebook() else _TerminalBar)(is_quiet, is_maximized)
