"""A table of means with intervals, as text, CSV or LaTeX that fits one column of a paper."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from core.utils.console import format_table

LATEX_ESCAPES = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"{{{c}}}" for c in "[*"}  # Either would be parsed as part of a preceding line break.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
TEXT_MARKS = {"best": "*", "worse": "↓", "infeasible": "†", "failed": "‡", "unknown": "?"}
LATEX_MARKS = {
    "worse": r"\downarrow",
    "infeasible": r"\dagger",
    "failed": r"\ddagger",
    "unknown": "?",
}
TEXT_LEGEND = (
    "* best mean, ↓ significantly worse, † infeasible, ‡ failed, ? unknown, unmarked tied."
)
LATEX_LEGEND = (
    r"Bold is the best mean, $\downarrow$ significantly worse, $\dagger$ infeasible, $\ddagger$ "
    "failed, ? unknown, and unmarked tied."
)
CELL_COLUMNS = ("mean", "margin", "outcome", "ci_low", "ci_high")
FORMULA_PREFIXES = tuple("=+-@\t\r")
METRIC_COLUMN_WIDTH_EM = 5.6
MAX_WORD_LENGTH = 10
"""A longer word may be broken anywhere, because the first column is narrow."""


@dataclass(frozen=True)
class Cell:
    mean: float | None = None
    margin: float | None = None
    """The half-width of the 95% interval."""
    outcome: str = ""
    interval: Sequence[float] = ()
    """The two ends of a 95% interval that is not symmetric, instead of `margin`."""

    def to_row(self) -> list[Any]:
        """Return the values of CELL_COLUMNS."""
        ends: Sequence[float | None] = self.interval or (None, None)
        if self.mean is not None and self.margin is not None:
            ends = self.mean - self.margin, self.mean + self.margin
        return [self.mean, self.margin, self.outcome, *ends]

    def to_text(self, interval_separator: str = " ") -> str:
        mean = "" if self.mean is None else f"{self.mean:.3f}"
        margin = "" if self.margin is None else f"±{self.margin:.3f}"
        if self.interval:
            margin += interval_separator + "({:.3f} to {:.3f})".format(*self.interval)
        return mean + margin + TEXT_MARKS.get(self.outcome, " ")

    def to_latex(self) -> str:
        """In percent."""
        text = "--" if self.mean is None else f"{100 * self.mean:.1f}".replace("-", "$-$")
        text = rf"\textbf{{{text}}}" if self.outcome == "best" else text
        if self.margin is not None:
            text += rf"{{\scriptsize$\pm${100 * self.margin:.1f}}}"
        if self.interval:
            ends = ", ".join(f"{100 * end:.1f}" for end in self.interval).replace("-", "$-$")
            text = rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{text}\\{{\tiny[{ends}]}}\end{{tabular}}"
        mark = LATEX_MARKS.get(self.outcome)
        return rf"{text}\rlap{{$^{{{mark}}}$}}" if mark else text


Rows = list[tuple[str, list[Cell]]]


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    header: list[str]
    """Of the metrics' columns."""
    sections: dict[str, Rows]
    """By heading, which may be empty."""
    notice: str = ""
    """The label of an unfinished study. Every format shows it first."""

    @property
    def legend(self) -> str:
        cells = (cell for rows in self.sections.values() for _, row in rows for cell in row)
        return TEXT_LEGEND if any(cell.outcome for cell in cells) else ""

    def to_text(self) -> str:
        rows = [
            [heading * (index == 0), label, *(cell.to_text() for cell in cells)]
            for heading, section in self.sections.items()
            for index, (label, cells) in enumerate(section)
        ]
        table = format_table(["", "", *self.header], rows, text_column_count=2)
        return f"{self.notice}\n{self.caption}\n{table}\n{self.legend}".strip()

    def to_csv(self) -> bytes:
        """A row for each cell."""
        rows = [
            [heading, label, title, *cell.to_row()]
            for heading, section in self.sections.items()
            for label, cells in section
            for title, cell in zip(self.header, cells, strict=True)
        ]
        return encode_csv([["section", "row", "metric", *CELL_COLUMNS], *rows], self.notice)

    def to_latex(self) -> str:
        """Return a `tabular` as wide as the line, which needs only the package booktabs."""
        count = len(self.header)
        label_width = rf"\dimexpr\linewidth-{count * METRIC_COLUMN_WIDTH_EM:g}em\relax"
        caption = f"{_escape_text(self.caption)} In percent. {LATEX_LEGEND * bool(self.legend)}"
        lines = [
            rf"% \caption{{{caption.strip()}}}",
            r"\noindent{\footnotesize\setlength{\tabcolsep}{0pt}%",
            rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}p{{{label_width}}}"
            rf"{'r' * count}@{{\hspace{{.6em}}}}}}",
            *[rf"\multicolumn{{{count + 1}}}{{l}}{{{self.notice}}} \\"] * bool(self.notice),
            r"\toprule",
            " & ".join(["", *map(_escape_text, self.header)]) + r" \\",
        ]
        for heading, rows in self.sections.items():
            lines.append(r"\midrule")
            if heading:
                title = rf"\textit{{{_escape_text(heading)}}}"
                lines.append(rf"\multicolumn{{{count + 1}}}{{l}}{{{title}}} \\")
            for label, cells in rows:
                label = r"\allowbreak{}".join(map(_escape_text, _split_long_words(label)))
                texts = [rf"\raggedright {label}", *(cell.to_latex() for cell in cells)]
                lines.append(" & ".join(texts) + r" \\")
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular*}}"]) + "\n"


def encode_csv(rows: Iterable[Iterable[Any]], notice: str = "") -> bytes:
    """A leading apostrophe stops a spreadsheet from evaluating text as a formula.

    An unfinished study's `notice` is a first column, because a title line would break readers.
    """
    if notice:
        rows = ([notice if index else "provisional", *row] for index, row in enumerate(rows))
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{c}" if isinstance(c, str) and c.startswith(FORMULA_PREFIXES) else c for c in row]
        for row in rows
    )
    return text.getvalue().encode("utf-8-sig")


def _escape_text(text: str) -> str:
    return re.sub(r"\s", " ", text).translate(LATEX_ESCAPES).replace("±", r"$\pm$")


def _split_long_words(text: str) -> list[str]:
    """Return pieces that concatenate to `text`."""
    return re.sub(rf"(\S{{{MAX_WORD_LENGTH}}})(?=\S\S)", "\\1\0", text).split("\0")
