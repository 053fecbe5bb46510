"""Displays the plots of the HTML report in a notebook."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from lehr._program import InputError

PlotName = Literal[
    "history", "importance", "contour", "slices", "parallel", "curves", "timeline", "pareto"
]

#: The prefix of the `data-id` of each plot's cards in the report.
_CARD_IDS = {
    "history": "Search/Best value over trials",
    "importance": "Parameters/Importance",
    "contour": "Parameters/Contour",
    "slices": "Parameters/Slices",
    "parallel": "Parameters/Parallel coordinates",
    "curves": "Search/Learning curves",
    "timeline": "Search/Worker timeline",
    "pareto": "Pareto front/Pareto front",
}
_CARD_HEIGHT_PIXELS = 440
_MAX_HEIGHT_PIXELS = 880


class Plot:
    """A self-contained HTML page, which a notebook displays without network access."""

    def __init__(self, report_html: str, names: Sequence[str]) -> None:
        """Hides the parts of the report other than the plots in `names`, unless that is empty."""
        self.html = report_html.replace("</style>", f"{_make_style(names)}</style>", 1)
        self._height = _CARD_HEIGHT_PIXELS if len(names) == 1 else _MAX_HEIGHT_PIXELS

    def __repr__(self) -> str:
        return "<lehr.Plot: display it in a notebook, or call save(path)>"

    def _repr_html_(self) -> str:
        import html

        # The sandbox isolates the page's scripts and style sheet from the notebook.
        return (
            f'<div style="height: {self._height}px; resize: vertical; overflow: hidden">'
            '<iframe title="lehr" sandbox="allow-scripts" style="width: 100%; height: 100%; '
            f'border: 0" srcdoc="{html.escape(self.html)}"></iframe></div>'
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.html, encoding="utf-8")


def _make_style(names: Sequence[str]) -> str:
    for name in names:
        if name not in _CARD_IDS:
            raise InputError(f"unknown plot {name!r}; expected one of {', '.join(_CARD_IDS)}")
    if not names:
        return ""
    cards = ", ".join(f'.card[data-id^="{_CARD_IDS[name]}"]' for name in names)
    return (
        f"h2, main > :not(:has({cards})), .card:not({cards}) {{ display: none; }}\n"
        "main { display: grid; gap: 12px; padding: 8px; }\nsection { min-width: 0; }\n"
        ".cards { grid-template-columns: 100%; }\n"
        f'main:not(:has({cards}))::before {{ content: "The study has no data for this plot."; }}\n'
    )
