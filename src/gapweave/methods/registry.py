"""The names of the fill and forecast methods. A method's module is imported only when it is asked for."""

from dataclasses import dataclass, is_dataclass
from difflib import get_close_matches
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from gapweave.core.errors import OptionError

if TYPE_CHECKING:
    from gapweave.methods.base import Method
    from gapweave.methods.forecasters.base import Forecaster

FILL_METHODS = {
    "weave": "weave.method:Weave",
    "gaussian": "gaussian:Gaussian",
    "structural": "structural:Structural",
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
    "spline": "thesis.spline:Spline",
    "em-random": "thesis.em:EmRandom",
    "em-average": "thesis.em:EmAverage",
    "regem-random": "thesis.regem:RegemRandom",
    "regem-average": "thesis.regem:RegemAverage",
    "k-segments": "thesis.k_segments:KSegments",
    "ocsfcm": "thesis.ocsfcm:Ocsfcm",
    "wdc": "thesis.wdc:Wdc",
}

FORECAST_METHODS = {
    "weave": "weave.forecast:WeaveForecaster",
    "structural": "forecasters.structural:StructuralForecaster",
    "seasonal-naive": "forecasters.naive:SeasonalNaive",
    "mlp": "forecasters.mlp:Mlp",
    "fi-gem": "forecasters.fi_gem:FiGem",
}

Settings = TypeVar("Settings")


@dataclass(frozen=True)
class Registry(Generic[Settings]):
    """The methods for one job.

    Attributes:
        noun: What messages call them.
        base: The class that they all derive from, as ``module:Class`` within the package.
        paths: Each one's class in the same form, by its name.
    """

    noun: str
    base: str
    paths: dict[str, str]

    def method_class(self, name: str) -> type[Settings]:
        if name not in self.paths:
            close = get_close_matches(name.lower(), self.paths, n=1)
            hint = f"Did you mean {close[0]!r}? " if close else ""
            raise OptionError(f"There is no {self.noun} {name!r}. {hint}The {self.noun}s are: {', '.join(self.paths)}.")
        return self._imported(self.paths[name])

    def holds(self, method: object) -> bool:
        """Whether this name or configured method is one for this job."""
        return method in self.paths if isinstance(method, str) else isinstance(method, self._imported(self.base))

    def resolve(self, method: Any) -> Settings:
        """Return the method of that name with its default settings, or the configured method itself."""
        if isinstance(method, self._imported(self.base)):
            return method
        if is_dataclass(method):
            given = f"The class {method.__name__}" if isinstance(method, type) else f"{type(method).__name__}(...)"
            classes = ", ".join(path.split(":")[1] for path in self.paths.values())
            raise OptionError(f"{given} is no {self.noun}. Give a name, or an instance of one of: {classes}.")
        return self.method_class(str(method))()

    def name_of(self, method: Settings) -> str:
        class_name = type(method).__name__
        return next((name for name, path in self.paths.items() if path.endswith(f":{class_name}")), class_name)

    def _imported(self, path: str) -> Any:
        module, class_name = path.split(":")
        return getattr(import_module(f"gapweave.methods.{module}"), class_name)


FILLERS: "Registry[Method]" = Registry("method", "base:Method", FILL_METHODS)
FORECASTERS: "Registry[Forecaster]" = Registry("forecast method", "forecasters.base:Forecaster", FORECAST_METHODS)
