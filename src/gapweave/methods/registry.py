"""The names of the fill methods. A method's module is imported only when it is asked for."""

from difflib import get_close_matches
from importlib import import_module
from typing import TYPE_CHECKING

from gapweave.core.errors import OptionError

if TYPE_CHECKING:
    from gapweave.methods.base import Method

FILL_METHODS = {
    "weave": "weave.method:Weave",
    "linear": "simple:Linear",
    "locf": "simple:Locf",
    "mean": "simple:Mean",
    "knn": "tabular.knn:Knn",
    "mf": "tabular.mf:Mf",
    "mice": "tabular.mice:Mice",
    "mim-rbfnn": "rbf.method:MimRbfnn",
    "mis-rbfnn": "rbf.method:MisRbfnn",
    "mirnn-cf": "neural.methods:MirnnCf",
    "brits": "neural.methods:Brits",
    "m-rnn": "neural.methods:MRnn",
    "saits": "neural.methods:Saits",
}


def method_class(name: str) -> type["Method"]:
    if name not in FILL_METHODS:
        close = get_close_matches(name.lower(), FILL_METHODS, n=1)
        hint = f"Did you mean {close[0]!r}? " if close else ""
        raise OptionError(f"There is no method {name!r}. {hint}The methods are: {', '.join(FILL_METHODS)}.")
    module, class_name = FILL_METHODS[name].split(":")
    return getattr(import_module(f"gapweave.methods.{module}"), class_name)


def resolve(method: "str | Method") -> "Method":
    """The method of that name with its default settings, or the configured method itself."""
    from gapweave.methods.base import Method

    return method if isinstance(method, Method) else method_class(str(method))()


def name_of(method: "Method") -> str:
    class_name = type(method).__name__
    return next((name for name, path in FILL_METHODS.items() if path.endswith(f":{class_name}")), class_name)
