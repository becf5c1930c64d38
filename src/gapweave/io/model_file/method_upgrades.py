"""The upgrade steps for the methods and their models, by tag. ``upgrades.py`` says what a step is."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gapweave.io.model_file.encoding import Node

_NEW_FEATURE_NAMES = {"solo": "autoregression", "repeated analogues": "analogues"}
_NEW_KINDS = {"experts": "estimates", "hints": "references"}
_NO_RELATIONS = Node("exact-relations", {"found": ()})


def _feature_names(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(_NEW_FEATURE_NAMES.get(name, name) for name in names)


def _expert(name: str, **fields: Any) -> dict[str, Node]:
    return {name: Node(f"expert:{name}", fields)}


def _fill_experts(committee: Node) -> dict[str, Node]:
    """Format 1 held the experts of a cluster in one record, and left implicit those that learn nothing."""
    old, correlation = committee.fields, committee.fields["correlation"]
    experts = {"regression": old["regression"]}
    if old["process"]:
        experts |= _expert("var", model=old["process"])
    experts |= _expert("smoothers")
    if old["process"] and old["regression"].fields["baseline"].fields["seasons"]:
        experts |= _expert("seasonal-profiles") | _expert("similar-seasons", correlation=correlation)
    if {"analogues", "repeated analogues"} & set(old["guests"]):
        experts |= _expert("analogues", passes=1 if "analogues" in old["guests"] else 3)
    if "solo" in old["guests"]:
        experts |= _expert("autoregression")
    experts |= _expert("gap-ends") | _expert("phases") | _expert("volatility", correlation=correlation)
    if len(correlation) > 1:
        experts |= _expert("related-columns", correlation=correlation, reads_row=old["reads_row"])
        experts |= _expert("local-regression")
    return experts


def _causal_experts(committee: Node) -> dict[str, Node]:
    filters, related = committee.fields["tracker"], committee.fields["relations"].fields
    correlation, experts = related["correlation"], {"kalman-filter": filters} | _expert("smoothers")
    if committee.fields["regular"] and filters.fields["baseline"].fields["seasons"]:
        experts |= _expert("seasonal-profiles") | _expert("similar-seasons", correlation=correlation)
    experts |= _expert("gap-ends") | _expert("phases") | _expert("volatility", correlation=correlation)
    if len(correlation) > 1:
        experts |= _expert("related-columns", correlation=correlation)
        experts |= _expert("local-regression", levels=related["levels"], changes=related["changes"])
    return experts | _expert("adaptive")


def _stacker(judge: Node) -> Node:
    """The limits are those that format 1 had built in: no range, and zero within a thousandth of a deviation."""
    zero = judge.fields["zero"]
    unbounded = np.outer([-np.inf, np.inf], np.ones_like(zero))
    limits = {"zero": zero, "zero_tolerance": np.full_like(zero, 1e-3), "extremes": unbounded, "floor": unbounded[0]}
    return (
        judge.renamed(practice_cells="cells")
        .without("zero")
        .changed("stacker", limits=Node("limits", limits | {"guides": ()}), simple_rule="linear", skill=1.0)
        .changed(longest=0, long_range=None, anchor=None)
    )


def _with_ensemble(model: Node, tag: str, layout: Node, relations: Node, experts: Any, stacker: Node) -> Node:
    parts = {"layout": layout, "relations": relations, "experts": tuple(experts), "stacker": stacker}
    kept = {name: model.fields[name] for name in ("notes", "calibration", "on_grid", "of_mean") if name in model.fields}
    return Node(tag, kept | {"ensemble": Node("ensemble", parts)})


def _weave_model(model: Node) -> Node:
    old = model.fields
    return _with_ensemble(model, "weave-model", old["layout"], old["identities"], old["committees"], old["judge"])


def _records_model(model: Node) -> Node:
    transform, networks = model.fields["warp"], model.fields["columns"]
    layout = {"transform": transform, "clusters": (np.arange(len(networks)),), "seasons": (), "piece_rows": 20_000}
    stacker = Node("single-estimate", {"estimate": "networks", "below": "networks below", "above": "networks above"})
    experts = [_expert("column-networks", networks=networks)]
    return _with_ensemble(model, "weave-model", Node("layout", layout), _NO_RELATIONS, experts, stacker)


def _causal_weave_model(model: Node) -> Node:
    old, stacker = model.fields, model.fields["judge"].changed(anchor="adaptive")
    return _with_ensemble(model, "causal-ensemble-model", old["layout"], _NO_RELATIONS, old["witnesses"], stacker)


def _causal_gaussian_model(model: Node) -> Node:
    stacker = Node("single-estimate", {"estimate": "gaussian", "below": "filter lately", "above": "filter lately"})
    experts = [{"kalman-filter": filters} for filters in model.fields["witnesses"]]
    return _with_ensemble(model, "causal-ensemble-model", model.fields["layout"], _NO_RELATIONS, experts, stacker)


def _encoder(encoder: Node) -> Node:
    names = {_NEW_KINDS.get(kind, kind): _feature_names(each) for kind, each in encoder.fields["features"].items()}
    return encoder.without("features").changed(names=names)


FROM_FORMAT_1: dict[str, Callable[[Node], Any]] = {
    "blend": lambda old: old.without("experts").changed(names=_feature_names(old.fields["experts"])),
    "causal-committee": _causal_experts,
    "causal-gaussian-model": _causal_gaussian_model,
    "causal-weave-model": _causal_weave_model,
    "column-model": lambda old: old.renamed(trust="shrinkage").changed("column-network"),
    "committee": _fill_experts,
    "corrector": lambda old: old.renamed(trust="shrinkage"),
    "dynamics": lambda old: old.renamed(memory="summaries"),
    "encoder": _encoder,
    "gaussian-model": lambda old: old.renamed(processes="models"),
    "identities": lambda old: old.changed("exact-relations"),
    "identity": lambda old: old.changed("exact-relation"),
    "judge": _stacker,
    "layout": lambda old: old.renamed(warp="transform"),
    "memory": lambda old: old.changed("past-summaries"),
    "plain-model": lambda old: old.renamed(warp="transform", identities="relations", linear="inner").changed(
        "small-table-model"
    ),
    "process": lambda old: old.changed("vector-autoregression"),
    "records-model": _records_model,
    "row-regression": lambda old: old.changed("expert:regression"),
    "tracker": lambda old: old.changed("expert:kalman-filter"),
    "warp": lambda old: old.without("usual").changed("power-transform", offset=np.full_like(old.fields["unit"], 0.1)),
    "weave-model": _weave_model,
}
