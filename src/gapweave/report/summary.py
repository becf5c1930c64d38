"""A few lines on a fill, for a notebook."""

import pandas as pd

from gapweave.report.templates import rendered
from gapweave.report.wording import column_label

_MOST_COLUMNS = 10


def notebook_summary(headline: str, by_column: pd.DataFrame, notes: list[str]) -> str:
    """Return HTML that lists the columns with the most gaps, and their errors if ``by_column`` has them."""
    table = by_column.reset_index(drop=True).assign(name=[column_label(name) for name in by_column.index])
    gaps = table["filled"] + table["left"]
    listed = table.loc[gaps[gaps > 0].nlargest(_MOST_COLUMNS).index.sort_values()]
    return rendered(
        "summary.html",
        headline=headline,
        columns=listed.to_dict("records"),
        more=int((gaps > 0).sum()) - len(listed),
        measured="expected_mae" in table,
        notes=notes,
    )
