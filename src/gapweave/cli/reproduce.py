"""``gapweave reproduce``."""

from pathlib import Path
from typing import Annotated

import typer

from gapweave.cli.terminal import say


def reproduce(
    experiments: Annotated[
        list[str] | None,
        typer.Argument(help="table1 to table7, ett, lorenz96, figure3 to figure5, or all.", show_default="all"),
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
) -> None:
    """Rebuild the tables and figures of the RBF paper, and print them as Markdown."""
    from gapweave.experiments import reproduction
    from gapweave.experiments.cells import Cells

    cells = Cells(results, data, method or (), full, again, tell=say)
    for markdown in reproduction.reproduce(experiments or (), cells):
        typer.echo(f"{markdown}\n")
