"""A figure of the report: a Matplotlib figure with its title and caption."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import matplotlib.figure
from matplotlib.axes import Axes

BLUE, ORANGE, GREEN, GRAY, RED = "#0072b2", "#e69f00", "#009e73", "#999999", "#d55e00"
WIDTH_INCHES, HEIGHT_INCHES = 4.2, 3.0
"""Scaled to a paper's column, the default font is then about 7 points."""
OUTPUT_OPTIONS: Any = {"svg.fonttype": "none", "svg.hashsalt": "figure", "pdf.fonttype": 42}
METADATA_BY_FORMAT = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
"""Without dates, an unchanged figure gives an unchanged file."""
LegendEntry = tuple[Any, str]
"""An artist or a container of artists, and its unescaped label."""


class Canvas(matplotlib.figure.Figure):
    def _repr_svg_(self) -> str:
        """A notebook displays this, even if pyplot has not been imported."""
        self.savefig(buffer := io.StringIO(), format="svg")
        return buffer.getvalue()


@dataclass(frozen=True)
class Figure:
    name: str
    """Of its files."""
    title: str
    figure: Canvas
    caption: str

    @property
    def is_wide(self) -> bool:
        return self.figure.get_figwidth() > WIDTH_INCHES

    def render_files(self) -> dict[str, bytes]:
        """Return the content by file name."""
        files = {}
        # Matplotlib warns of glyphs that its font lacks, which a browser draws in the SVG.
        with matplotlib.rc_context(OUTPUT_OPTIONS), warnings.catch_warnings(action="ignore"):
            for extension, metadata in METADATA_BY_FORMAT.items():
                self.figure.savefig(buffer := io.BytesIO(), format=extension, metadata=metadata)
                self.figure.set_layout_engine("none")  # The layout takes longer than drawing.
                files[f"{self.name}.{extension}"] = buffer.getvalue()
        return files


def escape_label(text: object) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def create_canvas(width: float = WIDTH_INCHES, height: float = HEIGHT_INCHES) -> Canvas:
    return Canvas((width, height), layout="constrained")


def create_axes(x_title: str, y_title: str, height: float = HEIGHT_INCHES) -> tuple[Canvas, Axes]:
    canvas = create_canvas(height=height)
    axes = canvas.add_subplot(xlabel=escape_label(x_title), ylabel=escape_label(y_title))
    axes.spines[["top", "right"]].set_visible(False)
    return canvas, axes


def add_legend(canvas: Canvas, entries: Sequence[LegendEntry] = (), column_count: int = 3) -> None:
    """Without `entries` it lists the labelled artists, so give any user's text in `entries`."""
    entries = entries or [*zip(*canvas.axes[0].get_legend_handles_labels(), strict=True)]
    legend = canvas.legend(
        [handle for handle, _ in entries],
        [""] * len(entries),
        loc="outside upper center",
        ncols=column_count,
        frameon=False,
        fontsize="small",
    )
    # Set afterwards, because Matplotlib omits an entry whose label starts with an underscore.
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(escape_label(label))
