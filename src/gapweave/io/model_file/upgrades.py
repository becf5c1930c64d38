"""Bring the document of an older file up to the current format, before anything is built from it.

A step takes the record of one tag as the older format had it, and returns what stands in its place in the next format.
The records inside it have been upgraded already. A record whose tag has no step stays as it is.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from gapweave.io.model_file import method_upgrades, paper_upgrades
from gapweave.io.model_file.archive import VERSION
from gapweave.io.model_file.encoding import Node, mapped


def _fitted_by_parts(old: Node) -> Node:
    """Format 1 kept each part's columns, model, phases and levels in dictionaries of their own."""
    models, phases, levels = (old.fields.get(name, {}) for name in ("models", "almanacs", "levels"))
    parts = {
        key: columns.changed(
            "part-model",
            model=models.get(key),
            adaptation=Node("adaptation", {"phases": phases.get(key), "levels": levels.get(key)}),
        )
        for key, columns in old.fields["columns"].items()
    }
    fills = Node("group-models", {"arrangement": old.fields["arrangement"], "parts": parts})
    kept = old.without("arrangement", "columns", "models", "almanacs", "levels").renamed(prequel="span")
    # Its note on the groups counted those of the fit, which is wrong for any other table.
    notes = tuple(re.sub(r"^The [\d,]+ groups", "The groups", note) for note in old.fields["notes"])
    return kept.changed(notes=notes, fills=fills, complete=True, stream_limits=_stream_limits(old))


def _stream_limits(fitted: Node) -> Node | None:
    """A causal model of format 1 flagged only readings that lay four times the fitted range away."""
    schema = fitted.fields["schema"].fields
    ranges = [template.fields["fitted_range"].fields for template in schema["templates"]]
    low, high = (np.array([each[end] for each in ranges]) for end in ("least", "greatest"))
    leap = np.where(high > low, 4 * (high - low), np.inf)
    limits = np.array([[low, high, leap, np.full_like(low, np.inf), np.full_like(low, np.inf)]])
    return Node("stream-limits", {"labels": (), "limits": limits}) if schema["causal"] else None


def _kind_with_schedule(old: Node) -> Node:
    """Format 1 gave a register's resets as a pair of numbers, which counted steps."""
    if resets := old.fields.get("resets"):
        return old.changed(resets=Node("reset-schedule", {"every": resets[0], "phase": resets[1]}))
    return old


FROM_FORMAT_1: dict[str, Callable[[Node], Any]] = {
    "fitted": _fitted_by_parts,
    "calibration": lambda old: old.renamed(bend="spread_powers", lean="side_factors"),
    "kind": _kind_with_schedule,
    "schema": lambda old: old.renamed(hands="time_fields"),
    "template": lambda old: old.renamed(precedent="fitted_range"),
    **method_upgrades.FROM_FORMAT_1,
    **paper_upgrades.FROM_FORMAT_1,
}


def _from_format_1(record: Node) -> Any:
    """Format 1 named classes. The tag of each is that name in lower case, with hyphens between its words."""
    record = record.changed(re.sub(r"(?<!^)(?=[A-Z])", "-", record.tag).lower())
    return FROM_FORMAT_1[record.tag](record) if record.tag in FROM_FORMAT_1 else record


_UPGRADES = {1: _from_format_1}


def upgraded(document: Any, version: int) -> Any:
    for older in range(version, VERSION):
        document = mapped(document, _UPGRADES[older])
    return document
