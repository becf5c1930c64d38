"""``gapweave reproduce``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gapweave.cli.terminal import say
from gapweave.core.text import printable


def reproduce(
    experiments: Annotated[
        list[str] | None,
        typer.Argument(help="table1 to table7, ett, lorenz96, figure3 to figure5, thesis, or all.", show_default="all"),
    ] = None,
    data: Annotated[
        Path | None, typer.Option(help="A folder that holds the data sets.", show_default="download them")
    ] = None,
    results: Annotated[Path, typer.Option(help="The folder for finished cells and figures.")] = Path("reproduction"),
    method: Annotated[
        list[str] | None,
        typer.Option(help="Run only this method; others appear as far as they are finished. May be repeated."),
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Train the networks as long as their authors did.")] = False,
    again: Annotated[bool, typer.Option("--again", help="Run finished cells again.")] = False,
    series: Annotated[
        list[Path] | None,
        typer.Option(help="For thesis: study each numeric column of this file instead. May be repeated."),
    ] = None,
    hide: Annotated[
        list[int] | None,
        typer.Option(help="For thesis: the percentage to hide. May be repeated.", show_default="5, 20, 50"),
    ] = None,
    masks: Annotated[int | None, typer.Option(help="For thesis: masks for each percentage.", show_default="4")] = None,
    origins: Annotated[
        int | None, typer.Option(help="For thesis: the most forecasts to score for a mask.", show_default="200")
    ] = None,
) -> None:
    """Rebuild the tables and figures of the RBF paper and the thesis chapter, and print them as Markdown.

    Rows marked "reference" or "published" follow the paper. Rows marked "tuned" use gapweave's defaults, which were
    developed on the same data sets.
    """
    from gapweave.experiments import reproduction
    from gapweave.experiments.cells import TableCells
    from gapweave.experiments.thesis.protocol import Protocol

    cells = TableCells(results, data, method or (), full, again, tell=say)
    given: dict[str, Any] = {"files": series and tuple(series), "percentages": hide and tuple(dict.fromkeys(hide))}
    given |= {"masks": masks, "origins": origins}
    protocol = Protocol(**{name: value for name, value in given.items() if value is not None})
    for markdown in reproduction.reproduce(experiments or (), cells, protocol):
        typer.echo(f"{printable(markdown)}\n")
