"""Run experiments by name."""

from collections.abc import Iterator, Sequence

from gapweave.core.errors import OptionError
from gapweave.experiments.cells import TableCells
from gapweave.experiments.figures import FIGURES
from gapweave.experiments.tables import TABLES
from gapweave.experiments.thesis import series
from gapweave.experiments.thesis.protocol import COMPARED, Protocol
from gapweave.experiments.thesis.tables import thesis_tables

EXPERIMENTS = (*TABLES, *FIGURES, "thesis")
METHODS = tuple(dict.fromkeys([*(entry.method for table in TABLES.values() for entry in table.rows), *COMPARED]))


def reproduce(names: Sequence[str], cells: TableCells, protocol: Protocol) -> Iterator[str]:
    """Run the named experiments, or all of them, and yield the Markdown of each. Figures go to the results folder."""
    _require_among(names, (*EXPERIMENTS, "all"), "experiment")
    _require_among(tuple(cells.methods), METHODS, "method")
    chosen = EXPERIMENTS if not names or "all" in names else names
    # A data set that cannot be had should be reported before the hours of training, not after.
    for case in dict.fromkeys(case for name in chosen if name in TABLES for case in TABLES[name].cases):
        cells.case(case)
    if protocol != Protocol() and "thesis" not in chosen:
        raise OptionError("--series, --hide, --masks and --origins are for the experiment thesis alone.")
    studies = series.own(protocol.files, cells.tell)
    if "thesis" in chosen and not studies:
        studies = series.standard(cells.data, cells.tell)
    try:
        cells.results.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OptionError(f"Cannot keep results in {cells.results}: {error.strerror}. Name another folder.") from error
    for name in chosen:
        if name in TABLES:
            yield TABLES[name].markdown(cells)
        elif name == "thesis":
            yield from thesis_tables(studies, protocol, cells)
        else:
            figure, path = FIGURES[name](cells), cells.results / f"{name}.png"
            figure.savefig(path, dpi=110)
            yield f"![{figure.get_suptitle()}]({path.as_posix()})"


def _require_among(names: Sequence[str], known: Sequence[str], kind: str) -> None:
    for name in names:
        if name not in known:
            raise OptionError(f"The reproduction has no {kind} {name!r}. Choose from: {', '.join(known)}.")
