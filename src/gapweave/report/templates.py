"""The templates, styles and scripts in ``assets``. Whatever a template is given is escaped."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined

from gapweave.core.text import figure, printable
from gapweave.report.wording import as_precise_as, percent, relative
from gapweave.tables.wording import counted


def asset(name: str) -> str:
    return (files("gapweave.report") / "assets" / name).read_text(encoding="utf-8")


def rendered(template: str, **content: Any) -> str:
    return _environment().get_template(template).render(content)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FunctionLoader(asset), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    filters = as_precise_as, counted, figure, percent, printable, relative
    environment.filters |= {each.__name__: each for each in filters}
    environment.filters["count"] = "{:,}".format
    environment.tests["known"] = lambda value: value == value
    return environment
