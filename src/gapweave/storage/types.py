"""The only types that a model's file can bring to life. A name in a file is looked up here, and never imported.

Files know a type by its bare name, so it may move to another module. If it or one of its fields is renamed, or its
meaning changes, the files in tests/released fail until the old form is converted on loading. A new field needs a
default.
"""

from dataclasses import dataclass, fields, is_dataclass
from importlib import import_module
from typing import Any

from gapweave.core.errors import MissingExtraError
from gapweave.methods.registry import FILLERS
from gapweave.storage.archive import newer

LOADABLE = {
    "core.calibration": ["Calibration"],
    "core.filters": ["Direction"],
    "core.scaling": ["Scaler"],
    "core.scatter": ["Scatter"],
    "evaluation.estimates": ["AimedModel"],
    "filling": ["Columns"],
    "fitted": ["Fitted"],
    "frames.codes": ["Precedent"],
    "frames.grouping": ["Arrangement"],
    "frames.kinds": ["Kind"],
    "frames.measures": ["Template"],
    "frames.options": ["Options"],
    "frames.schema": ["Schema"],
    "frames.time.grid": ["Grid"],
    "frames.time.ticks": ["Hand"],
    "frames.timeline": ["Spacing"],
    "levels": ["Levels"],
    "methods.base": ["ScaledModel"],
    "methods.causal.committee": ["CausalCommittee"],
    "methods.causal.filter": ["Filter", "Tracker"],
    "methods.causal.gaussian": ["CausalGaussianModel"],
    "methods.causal.locf": ["CausalLocfModel"],
    "methods.causal.related": ["Relations"],
    "methods.causal.stream": ["Stream"],
    "methods.causal.weave": ["CausalWeaveModel"],
    "methods.gaussian.baseline": ["Baseline"],
    "methods.gaussian.dynamics": ["Dynamics"],
    "methods.gaussian.layout": ["Layout"],
    "methods.gaussian.memory": ["Memory"],
    "methods.gaussian.process": ["Process"],
    "methods.gaussian.regression": ["RowRegression"],
    "methods.gaussian.warp": ["Warp"],
    "methods.neural.base": ["NeuralModel"],
    "methods.neural.brits": ["BritsNetwork"],
    "methods.neural.mirnn": ["HeldOutMirnn", "PublishedMirnn"],
    "methods.neural.mrnn": ["MrnnNetwork"],
    "methods.neural.saits": ["SaitsNetwork"],
    "methods.neural.training": ["Trained"],
    "methods.rbf.function": ["GaussianSum"],
    "methods.rbf.method": ["MimRbfnn", "MisRbfnn", "RbfModel"],
    "methods.rbf.settings": ["RbfSettings"],
    "methods.simple": ["LinearModel"],
    "methods.thesis.base": ["ColumnsModel"],
    "methods.thesis.lags": ["LagModel", "Lags"],
    "methods.weave.blend": ["Blend"],
    "methods.weave.committee": ["Committee"],
    "methods.weave.corrector": ["Corrector", "Encoder"],
    "methods.weave.identities": ["Identities", "Identity"],
    "methods.weave.judge": ["Judge"],
    "methods.weave.network": ["Network"],
    "methods.weave.records": ["ColumnModel", "RecordsModel"],
    "phases": ["Almanac", "Prequel"],
    "streaming": ["Flow"],
}
"""By module. The dataclasses that a method defines in the module that the registry names need no line here."""

_MODULE_OF = {name: module for module, names in LOADABLE.items() for name in names}


@dataclass(frozen=True)
class Types:
    """Those that a model of this method may hold."""

    method: str

    def named(self, name: str) -> Any:
        """The dataclass of that name, or None."""
        if self.method not in FILLERS.paths:
            return None
        try:
            home = import_module(FILLERS.method_class(self.method).__module__)
            own = vars(home).get(name)
            if isinstance(own, type) and is_dataclass(own) and own.__module__ == home.__name__:
                return own
            return getattr(import_module(f"gapweave.{_MODULE_OF[name]}"), name) if name in _MODULE_OF else None
        except ModuleNotFoundError as error:
            raise MissingExtraError(
                f"This {self.method} model needs {error.name}, which is not installed. In a clone of gapweave, run: "
                'pip install ".[neural]"'
            ) from error

    def allows(self, kind: type) -> bool:
        return self.named(kind.__name__) is kind

    def built(self, name: str, given: dict[str, Any]) -> Any:
        if (kind := self.named(name)) is None:
            raise newer(f"The {self.method[:40]!r} model holds a {name[:40]!r}, which this release does not know")
        if unknown := sorted(given.keys() - {field.name for field in fields(kind)}):
            raise newer(f"The model's {name} has a field {unknown[0][:40]!r}, which this release does not know")
        return kind(**given)
