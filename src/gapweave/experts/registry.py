"""The experts by name, in the order in which they are asked. Each may build on the answers of those before it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gapweave.ensemble.expert import Expert

EXPERTS = {
    "special-days": "calendar.special_days:SpecialDays",
    "regression": "row_regression:RowRegression",
    "var": "var.expert:VarExpert",
    "kalman-filter": "var.filter:KalmanFilters",
    "calendar": "calendar.regression:CalendarRegression",
    "smoothers": "smoothers:Smoothers",
    "seasonal-profiles": "seasonal_profiles:SeasonalProfiles",
    "similar-seasons": "similar_seasons:SimilarSeasons",
    "analogues": "analogues.expert:Analogues",
    "autoregression": "autoregression:Autoregression",
    "gap-ends": "gap_ends:GapEnds",
    "phases": "phases:Phases",
    "volatility": "volatility:Volatility",
    "related-columns": "related_columns:RelatedColumns",
    "local-regression": "local_regression:LocalRegression",
    "adaptive": "adaptive.expert:AdaptiveRules",
    "direct": "direct:DirectRegression",
    "structural": "structural.expert:StructuralExpert",
    "column-networks": "column_networks.expert:ColumnNetworks",
}
"""By name, the module within this package and the class. A saved model knows an expert by this name."""


def expert_class(name: str) -> type["Expert"]:
    module, class_name = EXPERTS[name].split(":")
    return getattr(import_module(f"gapweave.experts.{module}"), class_name)
