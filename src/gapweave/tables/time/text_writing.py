"""Writing new times as text, in the style of a column's own cells."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from gapweave.core.panel import Floats
from gapweave.tables.table import spread_sample
from gapweave.tables.time.formats import QUARTER_STARTS
from gapweave.tables.time.ticks import NewTimes, datetimes

# Marks that pass through strftime, to find a field again in its output.
_UNPADDED, _FRACTION, _HOUR, _QUARTER = "\ue000", "\ue001", "\ue002", "\ue003"


@dataclass(frozen=True)
class _Style:
    """A format, and what a format cannot say: which fields lack a leading zero, decimals of a second, case."""

    form: str
    unpadded: tuple[str, ...] = ()
    decimals: int = 6
    case: str = ""

    @classmethod
    def fitted(cls, form: str, sample: pd.Series, ticks: Floats) -> "_Style":
        """Find the style that writes most of the sample as it stands."""
        fraction = sample.str.extract(r"\d[.,](\d+)\D*$", expand=False).str.len().max()
        style = cls(form, decimals=6 if pd.isna(fraction) else min(int(fraction), 6))
        moments = NewTimes.plain(ticks[sample.index])

        def misfit(style: _Style) -> tuple[int, int]:
            pairs = list(zip(style.write(moments), sample, strict=True))
            return sum(abs(len(new) - len(old)) for new, old in pairs), sum(new != old for new, old in pairs)

        if misfit(style) == (0, 0):
            return style
        fields = [(), ("%d",), ("%m",), ("%d", "%m")]
        styles = [replace(style, unpadded=date + hour) for date in fields for hour in [(), ("%H", "%I")]]
        style = min(styles, key=lambda style: misfit(style)[::-1])
        return min((replace(style, case=case) for case in ("", "upper", "lower")), key=misfit)

    def write(self, new: NewTimes) -> pd.Series:
        form = self.form.replace("%f", "%f" + _FRACTION).replace("%q", _QUARTER + "%m")
        for directive in self.unpadded:
            form = form.replace(directive, _UNPADDED + directive)
        text = pd.Series(datetimes(new.shown).strftime(form.replace("%H", _HOUR + "%H")), dtype="string[pyarrow]")
        text = text.mask(new.late, text.str.replace(_HOUR + "00", "24")).str.replace(_HOUR, "")
        text = text.str.replace(rf"{_UNPADDED}0?|\d{{{6 - self.decimals}}}{_FRACTION}", "", regex=True)
        for quarter, month in QUARTER_STARTS.items() if "%q" in self.form else ():
            text = text.str.replace(_QUARTER + month, quarter)
        return getattr(text.str, self.case)() if self.case else text


@dataclass(frozen=True)
class TextWriter:
    """Writes new times like the cells of ``text``, whose times are ``ticks``. The style is worked out on first use."""

    text: pd.Series
    form: str
    ticks: Floats

    @cached_property
    def style(self) -> _Style:
        return _Style.fitted(self.form, spread_sample(self.text), self.ticks)

    def __call__(self, new: NewTimes) -> pd.Series:
        return self.style.write(new)
