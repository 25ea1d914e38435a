"""Tables and notes, as text or as HTML."""

import dataclasses
import html
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


@dataclasses.dataclass(frozen=True, repr=False)
class Summary:
    """A report that prints as text, and shows as HTML in a notebook."""

    blocks: tuple[str | Table, ...]

    def __repr__(self) -> str:
        return "\n\n".join(x if isinstance(x, str) else _as_text(x) for x in self.blocks)

    def _repr_html_(self) -> str:
        parts = (
            f"<p>{html.escape(x).replace(chr(10), '<br>')}</p>"
            if isinstance(x, str)
            else _as_html(x)
            for x in self.blocks
        )
        # These classes stop a notebook from reading dollar signs in names as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return " ".join(value.split())
    if np.asarray(value).dtype.kind in "iu":
        return f"{int(value):,}"
    return (
        f"{float(value):.4f}" if value == 0 or 1e-2 <= abs(value) < 1e7 else f"{float(value):.3e}"
    )


def _as_text(table: Table) -> str:
    cells = [list(map(_cell, row)) for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    words = [all(isinstance(x, str) for x in column) for column in zip(*table.rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if left else cell.rjust(width)
            for cell, width, left in zip(row, widths, words, strict=True)
        ).rstrip()
        for row in cells
    )


def _as_html(table: Table) -> str:
    def line(row: Sequence[Any], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(_cell(x))}</{tag}>" for x in row) + "</tr>"

    body = "".join(line(row, "td") for row in table.rows)
    return f"<table><thead>{line(table.header, 'th')}</thead><tbody>{body}</tbody></table>"
