"""The upgrade steps for the methods of the papers, by tag. ``upgrades.py`` says what a step is."""

from collections.abc import Callable
from typing import Any

from gapweave.io.model_file.encoding import Node

_NEW_WEIGHT_NAMES = {"trust": "curve_share", "trust_bias": "curve_share_bias", "nearness": "distance_power"}


def _trained_network(trained: Node) -> Node:
    weights = trained.fields["weights"]
    return trained.changed(weights={_NEW_WEIGHT_NAMES.get(name, name): weights[name] for name in weights})


def _rbf_method(method: Node) -> Node:
    """An RBF model refits each table that it fills, so an old one must keep the learning rate that it had."""
    return method.changed(slow_centres=True)


FROM_FORMAT_1: dict[str, Callable[[Node], Any]] = {
    "lag-model": lambda old: old.renamed(law="matrix_model"),
    "mim-rbfnn": _rbf_method,
    "mis-rbfnn": _rbf_method,
    "trained": _trained_network,
}
