"""Tables for a notebook, which shows an object's `_repr_html_`."""

import html
from collections.abc import Iterable, Sequence
from itertools import islice

MOST_ROWS = 50


def html_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], n_rows: int = 0, note: str = ""
) -> str:
    """Every cell is text. Of a table that says it has many rows, only the first are shown."""

    def row(kind: str, cells: Sequence[object]) -> str:
        texts = (html.escape("" if cell is None else str(cell)) for cell in cells)
        return "".join(f'<{kind} style="text-align: left">{text}</{kind}>' for text in texts)

    if n_rows > MOST_ROWS:
        rows, note = islice(rows, MOST_ROWS), f"The first {MOST_ROWS} of {n_rows:,}. {note}"
    head = f"<thead><tr>{row('th', header)}</tr></thead>" if header else ""
    body = "".join(f"<tr>{row('td', cells)}</tr>" for cells in rows)
    below = f"<p>{html.escape(note)}</p>" if note else ""
    # Without these classes, the words between two dollar signs would be set as a formula.
    opening = '<div class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<table>{head}<tbody>{body}</tbody></table>{below}</div>"
