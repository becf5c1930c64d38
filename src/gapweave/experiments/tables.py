"""The paper's tables, as Markdown, with its figures beside ours."""

from collections.abc import Sequence
from dataclasses import dataclass

from gapweave.core.metrics import mae, mre
from gapweave.experiments import entries as row
from gapweave.experiments.cases import CASES
from gapweave.experiments.cells import TableCells
from gapweave.experiments.entries import Entry

_FULL_TRAINING = "The networks were trained with their authors' sizes and schedules."
_SHORT_TRAINING = "The networks were trained on our own shorter schedule; `--full` uses their authors'."


@dataclass(frozen=True)
class PaperTable:
    """One table of the paper: its cases as columns, and its methods as rows."""

    title: str
    cases: tuple[str, ...]
    entries: tuple[Entry, ...]

    @property
    def rows(self) -> tuple[Entry, ...]:
        return *self.entries, row.LINEAR, row.WEAVE

    def markdown(self, cells: TableCells) -> str:
        """Return the table and its notes. Each cell is "MAE (MRE)", and our lowest MAE in a column is bold."""
        columns = [["Method", *(entry.label for entry in self.rows)]]
        for name in self.cases:
            title, caveat = CASES[name][0], cells.case(name).caveat
            columns.append([f"{title} ({caveat})" if caveat else title, *_scores(self.rows, name, cells)])
            if any(published := [entry.published(name) for entry in self.rows]):
                columns.append(["Paper", *published])
        notes = list(dict.fromkeys(entry.note for entry in self.rows if entry.note))
        if any(entry.full for entry in self.rows):
            notes.append(_FULL_TRAINING if cells.full else _SHORT_TRAINING)
        return f"{titled_table(self.title, columns)}\n\n{' '.join(notes)}"


def titled_table(title: str, columns: Sequence[Sequence[str]]) -> str:
    """Return a Markdown table under a title. The first item of each column is its heading."""
    header, *body = (f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))
    return "\n".join([f"### {title}", "", header, "|---" * len(columns) + "|", *body])


def _scores(entries: tuple[Entry, ...], case: str, cells: TableCells) -> list[str]:
    truth, errors = cells.case(case).truth, {}
    for at, entry in enumerate(entries):
        if (fills := cells.fills(entry, case)) is not None:
            absolute = mae(fills, truth)
            errors[at] = f"{absolute:.{2 if absolute >= 5 else 3}f}", f"{mre(fills, truth):.3f}"
    # Figures that are printed alike are a tie.
    best = min((absolute for absolute, _ in errors.values()), key=float, default=None)
    texts = {at: ("**{} ({})**" if error[0] == best else "{} ({})").format(*error) for at, error in errors.items()}
    return [texts.get(at, "not run") for at in range(len(entries))]


_ACTIVITY = ("activity-30", "activity-50", "activity-80")
_HOURLY = ("air-quality", "ett-random", "ett-long")
_BASELINES = (row.MEAN, row.KNN, row.MF, row.MICE, row.M_RNN_NO_HELD_OUT, row.M_RNN, row.SAITS, row.BRITS)
_PROPOSED = (row.MIM_REFERENCE, row.MIM, row.MIRNN_PUBLISHED, row.MIRNN)
_WIDTHS = (
    row.MIM_REFERENCE,
    row.MIM_REFERENCE_EQ1,
    row.MIM_REFERENCE_RANDOM,
    row.MIM_SLOW,
    row.MIM_SLOW_RANDOM,
    row.MIM,
    row.MIM_RANDOM,
)
_SHARING = (row.MIM_REFERENCE, row.MIS_REFERENCE, row.MIM, row.MIS)
_BOTH = (
    row.MIM_REFERENCE,
    row.MIM_REFERENCE_RANDOM,
    row.MIS_REFERENCE,
    row.MIS_REFERENCE_RANDOM,
    row.MIM,
    row.MIM_RANDOM,
    row.MIS,
    row.MIS_RANDOM,
)

TABLES = {
    "table1": PaperTable("Table 1: all methods", ("air-quality", *_ACTIVITY), (*_BASELINES, *_PROPOSED)),
    "table2": PaperTable("Table 2: starting widths, air quality and ETT", _HOURLY, _WIDTHS),
    "table3": PaperTable("Table 3: starting widths, human activity", _ACTIVITY, _WIDTHS),
    "table4": PaperTable("Table 4: shared or separate bases, air quality and ETT", _HOURLY, _SHARING),
    "table5": PaperTable("Table 5: shared or separate bases, human activity", _ACTIVITY, _SHARING),
    "table6": PaperTable("Table 6: widths and sharing, air quality and ETT", _HOURLY, _BOTH),
    "table7": PaperTable("Table 7: widths and sharing, human activity", _ACTIVITY, _BOTH),
    "ett": PaperTable("The ETT ablation: short and long gaps", ("ett-random", "ett-long", "ett-uniform"), _PROPOSED),
    "lorenz96": PaperTable("Lorenz-96", ("lorenz96",), _WIDTHS),
}
