"""The classes that a model file can hold, each under a stable tag.

A file names tags, never classes or modules, so a class is renamed or moved by editing its line here. Nothing that is
absent from this table can be saved, or built from a file.
"""

from importlib import import_module
from typing import Any

CLASSES = {
    # The table and the pipeline
    "calibration": "core.calibration:Calibration",
    "direction": "core.filters:Direction",
    "scaler": "core.scaling:Scaler",
    "scatter": "core.scatter:Scatter",
    "aimed-model": "evaluation.estimates:AimedModel",
    "columns": "filling:Columns",
    "fitted": "fitted:Fitted",
    "precedent": "frames.codes:Precedent",
    "arrangement": "frames.grouping:Arrangement",
    "kind": "frames.kinds:Kind",
    "template": "frames.measures:Template",
    "options": "frames.options:Options",
    "schema": "frames.schema:Schema",
    "grid": "frames.time.grid:Grid",
    "hand": "frames.time.ticks:Hand",
    "spacing": "frames.timeline:Spacing",
    "levels": "levels:Levels",
    "almanac": "phases:Almanac",
    "prequel": "phases:Prequel",
    "flow": "streaming:Flow",
    # Fill methods and their models
    "scaled-model": "methods.base:ScaledModel",
    "causal-committee": "methods.causal.committee:CausalCommittee",
    "filter": "methods.causal.filter:Filter",
    "tracker": "methods.causal.filter:Tracker",
    "causal-gaussian-model": "methods.causal.gaussian:CausalGaussianModel",
    "causal-locf-model": "methods.causal.locf:CausalLocfModel",
    "relations": "methods.causal.related:Relations",
    "stream": "methods.causal.stream:Stream",
    "causal-weave-model": "methods.causal.weave:CausalWeaveModel",
    "baseline": "methods.gaussian.baseline:Baseline",
    "dynamics": "methods.gaussian.dynamics:Dynamics",
    "layout": "methods.gaussian.layout:Layout",
    "memory": "methods.gaussian.memory:Memory",
    "gaussian-model": "methods.gaussian.method:GaussianModel",
    "gaussian": "methods.gaussian.method:Gaussian",
    "process": "methods.gaussian.process:Process",
    "row-regression": "methods.gaussian.regression:RowRegression",
    "warp": "methods.gaussian.warp:Warp",
    "neural-model": "methods.neural.base:NeuralModel",
    "brits-network": "methods.neural.brits:BritsNetwork",
    "brits": "methods.neural.methods:Brits",
    "mirnn-cf": "methods.neural.methods:MirnnCf",
    "m-rnn": "methods.neural.methods:MRnn",
    "saits": "methods.neural.methods:Saits",
    "held-out-mirnn": "methods.neural.mirnn:HeldOutMirnn",
    "published-mirnn": "methods.neural.mirnn:PublishedMirnn",
    "mrnn-network": "methods.neural.mrnn:MrnnNetwork",
    "saits-network": "methods.neural.saits:SaitsNetwork",
    "trained": "methods.neural.training:Trained",
    "gaussian-sum": "methods.rbf.function:GaussianSum",
    "rbf-model": "methods.rbf.method:RbfModel",
    "mim-rbfnn": "methods.rbf.method:MimRbfnn",
    "mis-rbfnn": "methods.rbf.method:MisRbfnn",
    "rbf-settings": "methods.rbf.settings:RbfSettings",
    "linear-model": "methods.simple:LinearModel",
    "linear": "methods.simple:Linear",
    "locf-model": "methods.simple:LocfModel",
    "locf": "methods.simple:Locf",
    "mean-model": "methods.simple:MeanModel",
    "mean": "methods.simple:Mean",
    "knn-model": "methods.tabular.knn:KnnModel",
    "knn": "methods.tabular.knn:Knn",
    "mf-model": "methods.tabular.mf:MfModel",
    "mf": "methods.tabular.mf:Mf",
    "mice-model": "methods.tabular.mice:MiceModel",
    "mice": "methods.tabular.mice:Mice",
    "columns-model": "methods.thesis.base:ColumnsModel",
    "normal": "methods.thesis.em:Normal",
    "normal-law": "methods.thesis.em:NormalLaw",
    "em-average": "methods.thesis.em:EmAverage",
    "em-random": "methods.thesis.em:EmRandom",
    "k-segments-model": "methods.thesis.k_segments:KSegmentsModel",
    "k-segments": "methods.thesis.k_segments:KSegments",
    "lag-model": "methods.thesis.lags:LagModel",
    "lags": "methods.thesis.lags:Lags",
    "clusters": "methods.thesis.ocsfcm:Clusters",
    "ocsfcm": "methods.thesis.ocsfcm:Ocsfcm",
    "regressions": "methods.thesis.regem:Regressions",
    "ridge-law": "methods.thesis.regem:RidgeLaw",
    "regem-average": "methods.thesis.regem:RegemAverage",
    "regem-random": "methods.thesis.regem:RegemRandom",
    "spline-model": "methods.thesis.spline:SplineModel",
    "spline": "methods.thesis.spline:Spline",
    "wdc-model": "methods.thesis.wdc:WdcModel",
    "wdc": "methods.thesis.wdc:Wdc",
    "blend": "methods.weave.blend:Blend",
    "committee": "methods.weave.committee:Committee",
    "corrector": "methods.weave.corrector:Corrector",
    "encoder": "methods.weave.corrector:Encoder",
    "identities": "methods.weave.identities:Identities",
    "identity": "methods.weave.identities:Identity",
    "judge": "methods.weave.judge:Judge",
    "weave-model": "methods.weave.method:WeaveModel",
    "plain-model": "methods.weave.method:PlainModel",
    "weave": "methods.weave.method:Weave",
    "network": "methods.weave.network:Network",
    "column-model": "methods.weave.records:ColumnModel",
    "records-model": "methods.weave.records:RecordsModel",
}
"""By tag, the module within the package and the name of the class."""

_TAGS = {f"gapweave.{path}": tag for tag, path in CLASSES.items()}


def tag_of(saved_class: type) -> str | None:
    return _TAGS.get(f"{saved_class.__module__}:{saved_class.__qualname__}")


def class_of(tag: str) -> Any:
    """Import the class that the table lists under this tag."""
    module, name = CLASSES[tag].split(":")
    return getattr(import_module(f"gapweave.{module}"), name)
