"""Tables with bars, for a notebook. Every cell is escaped, since names come from a model's file."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

BAR_PIXELS = 160


@dataclass(frozen=True)
class Bar:
    """A cell that draws a number, against the largest in its table."""

    value: float | None


Cell = str | int | float | Bar | None


def page(title: str, *tables: str) -> str:
    return f"<div><p><strong>{html.escape(title)}</strong></p>{''.join(tables)}</div>"


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    rows = list(rows)
    longest = max((cell.value or 0 for row in rows for cell in row if isinstance(cell, Bar)), default=0)
    head = "".join(f'<th style="text-align:left">{html.escape(heading)}</th>' for heading in headings)
    body = "".join(f"<tr>{''.join(_cell(cell, longest) for cell in row)}</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>" if rows else ""


def _cell(cell: Cell, longest: float) -> str:
    if isinstance(cell, Bar):
        width = BAR_PIXELS * max(cell.value or 0, 0) / longest if longest > 0 else 0
        bar = f'<rect width="{width:.1f}" height="12" fill="#4682b4"/>'
        return f'<td><svg width="{BAR_PIXELS}" height="12">{bar}</svg></td>'
    if isinstance(cell, int | float):
        text = f"{cell:,}" if isinstance(cell, int) else f"{cell:.4g}"
        return f'<td style="text-align:right">{text}</td>'
    return f'<td style="text-align:left">{html.escape(cell or "")}</td>'
