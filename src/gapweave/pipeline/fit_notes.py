"""The notes of a fit that is to serve other tables."""

import numpy as np

from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.screening.listing import suspect_counts, suspect_notes
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.wording import listed


def fit_notes(fitted: Fitted, parsed: ParsedTable) -> list[str]:
    """Return what was guessed in reading the table and in fitting to it, as sentences."""
    notes = [
        *parsed.notes,
        *suspect_notes(parsed, suspect_counts(parsed), fitted.options.screen),
        *fitted.notes,
        *_plain_column_notes(fitted, parsed),
        *(note for models in (fitted.fills, fitted.forecasts) if models for note in models.notes),
    ]
    return list(dict.fromkeys(notes))


def _plain_column_notes(fitted: Fitted, parsed: ParsedTable) -> list[str]:
    plain = ~parsed.panel.varies & parsed.asked
    how = "carrying the last reading forward" if fitted.causal else "linear interpolation"
    named = listed(map(parsed.label, np.flatnonzero(plain).tolist()))
    return [f"Constant or empty, so that later gaps are filled by {how}: {named}."] if named else []
