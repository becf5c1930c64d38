"""The commands, and what all of them do about errors, interruptions and progress."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Annotated, Any, NoReturn

import typer

import gapweave
from gapweave.cli import INTERRUPTED
from gapweave.cli.commands import compare, fill, forecast, gaps, screen
from gapweave.cli.methods import methods
from gapweave.cli.reproduce import reproduce
from gapweave.cli.terminal import say, showing_progress
from gapweave.core.errors import GapweaveError

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"gapweave {gapweave.__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110})
def _program(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Fill the gaps in time series, and forecast through them."""


def _register(command: Callable[..., None]) -> None:
    """Add a command. A parameter whose type is a dataclass stands for that group of options."""
    parameters = inspect.signature(command, eval_str=True).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)}

    @wraps(command)
    def run(**options: Any) -> None:
        try:
            for name, group in groups.items():
                options[name] = group(**{field.name: options.pop(field.name) for field in fields(group)})
            with showing_progress():
                command(**options)
            sys.stdout.flush()
        except GapweaveError as error:
            _stop(f"Error: {error}", 1)
        except MemoryError:
            _stop("Error: Out of memory. Split the input by time or by group.", 1)
        except KeyboardInterrupt:
            _stop("Interrupted.", INTERRUPTED)

    flat = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, outer in parameters.items()
        for parameter in (inspect.signature(groups[name]).parameters.values() if name in groups else [outer])
    ]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    app.command()(run)


def _stop(message: str, status: int) -> NoReturn:
    say(message)
    raise typer.Exit(status)


for _command in fill, gaps, screen, forecast, compare, methods, reproduce:
    _register(_command)
