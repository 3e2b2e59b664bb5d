"""What the functions return."""

import html
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]


class Rows(list[Row]):
    """The rows that `--format jsonl` prints, as dicts, and the program's `exit_status`."""

    def __init__(self, rows: Iterable[Row] = (), exit_status: int = 0) -> None:
        super().__init__(rows)
        self.exit_status = exit_status


@dataclass(frozen=True, repr=False)
class Report:
    """A notebook shows the page with its charts, and `print` gives the Markdown."""

    html: str
    markdown: str

    def __repr__(self) -> str:
        return self.markdown

    def _repr_html_(self) -> str:
        # In a frame of its own, the page's styles and script cannot change the notebook.
        return (
            '<iframe title="gemmscope report" sandbox="allow-scripts" '
            'style="width: 100%; height: 800px; border: 0; resize: vertical" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )
