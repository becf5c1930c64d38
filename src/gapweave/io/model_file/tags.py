"""The classes that a model file can hold, each under a stable tag.

A file names tags, never classes or modules, so a class is renamed or moved by editing its line here. Nothing that is
absent from this table can be saved, or built from a file.
"""

from importlib import import_module
from typing import Any

from gapweave.experts.registry import EXPERTS

CLASSES = {
    # The table and the pipeline
    "calibration": "core.calibration:Calibration",
    "practice": "core.practice:Practice",
    "direction": "core.filters:Direction",
    "scaler": "core.scaling:Scaler",
    "scatter": "core.scatter:SpreadModel",
    "precedent": "tables.codes:FittedRange",
    "arrangement": "pipeline.grouping:Arrangement",
    "kind": "tables.kinds:Kind",
    "state-chain": "core.states.chain:StateChain",
    "state-evidence": "core.states.evidence:Evidence",
    "state-predictor": "core.states.evidence:Predictor",
    "template": "tables.values:Template",
    "options": "tables.options:Options",
    "schema": "tables.schema:Schema",
    "driver-join": "tables.drivers.table:Join",
    "driver-alignment": "tables.drivers.alignment:Alignment",
    "grid": "tables.time.grid:Grid",
    "hand": "tables.time.ticks:TimeField",
    "spacing": "tables.timeline:Spacing",
    "aimed-model": "pipeline.calibrating:MeanCorrectedModel",
    "fitted": "pipeline.fitted:Fitted",
    "scaled-forecast-model": "pipeline.forecast_panel:ScaledForecastModel",
    "levels": "pipeline.levels:Levels",
    "group-models": "pipeline.models:GroupModels",
    "part-model": "pipeline.models:PartModel",
    "almanac": "pipeline.phases:PhaseAlignment",
    "prequel": "pipeline.phases:FittedSpan",
    "flow": "pipeline.stream_state:StreamState",
    # Forecast methods and their models
    "fi-gem": "methods.forecasters.fi_gem:FiGem",
    "network-ensemble": "methods.forecasters.members:PerceptronEnsemble",
    "network-member": "methods.forecasters.members:Member",
    "mlp": "methods.forecasters.mlp:Mlp",
    "seasonal-naive": "methods.forecasters.naive:SeasonalNaive",
    "seasonal-naive-model": "methods.forecasters.naive:SeasonalNaiveModel",
    "perceptron": "methods.forecasters.perceptron:Perceptron",
    "group-units": "methods.forecasters.units:GroupUnits",
    # Fill methods and their models
    "scaled-model": "methods.base:ScaledModel",
    "causal-locf-model": "methods.causal.locf:CausalLocfModel",
    "gaussian": "methods.gaussian:Gaussian",
    "gaussian-model": "methods.gaussian:GaussianModel",
    "weave": "methods.weave.method:Weave",
    "weave-model": "methods.weave.method:WeaveModel",
    "small-table-model": "methods.weave.method:SmallTableModel",
    "causal-ensemble-model": "methods.weave.causal:CausalEnsembleModel",
    "weave-forecaster": "methods.weave.forecast:WeaveForecaster",
    "weave-forecast-model": "methods.weave.forecast:WeaveForecastModel",
    "stale-columns": "methods.weave.stale_columns:StaleColumns",
    "growth": "methods.weave.growth:Growth",
    "persistence": "methods.weave.persistence:Persistence",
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
    "trained": "methods.neural.training:TrainedNetwork",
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
    "normal-law": "methods.thesis.em:NormalMatrixModel",
    "em-average": "methods.thesis.em:EmAverage",
    "em-random": "methods.thesis.em:EmRandom",
    "k-segments-model": "methods.thesis.k_segments:KSegmentsModel",
    "k-segments": "methods.thesis.k_segments:KSegments",
    "lag-model": "methods.thesis.lags:LagModel",
    "lags": "methods.thesis.lags:Lags",
    "clusters": "methods.thesis.ocsfcm:Clusters",
    "ocsfcm": "methods.thesis.ocsfcm:Ocsfcm",
    "regressions": "methods.thesis.regem:Regressions",
    "ridge-law": "methods.thesis.regem:RidgeMatrixModel",
    "regem-average": "methods.thesis.regem:RegemAverage",
    "regem-random": "methods.thesis.regem:RegemRandom",
    "structural-models": "experts.structural.models:StructuralModels",
    "structural-column": "experts.structural.column:ColumnModels",
    "structural-fill-model": "methods.structural:StructuralFillModel",
    "structural": "methods.structural:Structural",
    "structural-forecast-model": "methods.forecasters.structural:StructuralForecastModel",
    "structural-forecaster": "methods.forecasters.structural:StructuralForecaster",
    "spline-model": "methods.thesis.spline:SplineModel",
    "spline": "methods.thesis.spline:Spline",
    "wdc-model": "methods.thesis.wdc:WdcModel",
    "wdc": "methods.thesis.wdc:Wdc",
    # The ensemble, and the parts of its experts
    "baseline": "core.baseline:Baseline",
    "power-transform": "core.power:PowerTransform",
    "stream": "core.stream:Stream",
    "blend": "ensemble.blend:Blend",
    "corrector": "ensemble.corrector:Corrector",
    "encoder": "ensemble.corrector:Encoder",
    "ensemble": "ensemble.fitting:Ensemble",
    "layout": "ensemble.layout:Layout",
    "limits": "ensemble.limits:Limits",
    "network": "ensemble.network:Network",
    "exact-relation": "ensemble.relations:ExactRelation",
    "exact-relations": "ensemble.relations:ExactRelations",
    "single-estimate": "ensemble.stacker:SingleEstimate",
    "stacker": "ensemble.stacker:Stacker",
    "calendar-terms": "experts.calendar.terms:Terms",
    "column-regression": "experts.calendar.regression:ColumnRegression",
    "column-network": "experts.column_networks.expert:ColumnNetwork",
    "dynamics": "experts.var.dynamics:Dynamics",
    "filter": "experts.var.filter:Filter",
    "vector-autoregression": "experts.var.model:VectorAutoregression",
    "past-summaries": "experts.var.summaries:PastSummaries",
    **{f"expert:{name}": f"experts.{path}" for name, path in EXPERTS.items()},
}
"""By tag, the module within the package and the name of the class."""

_TAGS = {f"gapweave.{path}": tag for tag, path in CLASSES.items()}


def tag_of(saved_class: type) -> str | None:
    return _TAGS.get(f"{saved_class.__module__}:{saved_class.__qualname__}")


def class_of(tag: str) -> Any:
    """Import the class that the table lists under this tag."""
    module, name = CLASSES[tag].split(":")
    return getattr(import_module(f"gapweave.{module}"), name)
