"""Convert a model to JSON and arrays, and back by way of a document of plain records."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from gapweave.core.errors import OptionError
from gapweave.io.model_file.archive import newer
from gapweave.io.model_file.tags import CLASSES, class_of, tag_of


@dataclass(frozen=True)
class Node:
    """A saved dataclass before it is built. Its fields hold plain values, arrays, containers and other records."""

    tag: str
    fields: dict[str, Any]

    def changed(self, tag: str | None = None, /, **values: Any) -> "Node":
        """Return the record with another tag, or with these fields added or replaced."""
        return Node(tag or self.tag, self.fields | values)

    def renamed(self, **new_names: str) -> "Node":
        """Return the record with fields renamed, each given as ``old="new"``."""
        return Node(self.tag, {new_names.get(name, name): value for name, value in self.fields.items()})

    def without(self, *names: str) -> "Node":
        return Node(self.tag, {name: value for name, value in self.fields.items() if name not in names})


def encoded(whole: Any) -> tuple[Any, list[np.ndarray]]:
    """Return the JSON and the arrays that it numbers. Fields with the metadata ``saved: False`` are left out."""
    arrays: list[np.ndarray] = []

    def encode(part: Any) -> Any:
        if isinstance(part, np.ndarray | np.number | np.bool_):
            # A NumPy scalar keeps its type, on which the precision of arithmetic with it depends.
            arrays.append(np.asarray(part))
            return {"array" if isinstance(part, np.ndarray) else "scalar": len(arrays) - 1}
        if isinstance(part, float) and not math.isfinite(part):
            return {"float": str(part)}
        if part is None or isinstance(part, str | int | float):
            return part
        if isinstance(part, list):
            return [encode(each) for each in part]
        if isinstance(part, tuple):
            return {"tuple": [encode(each) for each in part]}
        if isinstance(part, dict):
            return {"dict": [[encode(key), encode(each)] for key, each in part.items()]}
        if (tag := tag_of(type(part))) is None:
            raise OptionError(
                f"The model holds a {type(part).__module__}.{type(part).__name__}, which is not among the types that "
                "a saved model may hold (tags.py). Only gapweave's own methods can be saved."
            )
        saved = (field.name for field in fields(part) if field.metadata.get("saved", True))
        return {"type": tag, "fields": {name: encode(getattr(part, name)) for name in saved}}

    return encode(whole), arrays


def decoded(whole: Any, arrays: Sequence[np.ndarray]) -> Any:
    """Turn the JSON into a document, in which each dataclass is still a ``Node``."""

    def decode(part: Any) -> Any:
        match part:
            case list():
                return [decode(each) for each in part]
            case {"array": int(number)}:
                return arrays[number]
            case {"scalar": int(number)}:
                return arrays[number][()]
            case {"float": str(text)}:
                return float(text)
            case {"tuple": list(parts)}:
                return tuple(map(decode, parts))
            case {"dict": list(pairs)}:
                return {decode(key): decode(each) for key, each in pairs}
            case {"type": str(tag), "fields": dict(given)}:
                return Node(tag, {name: decode(each) for name, each in given.items()})
            case dict():
                raise ValueError(f"it has an object with the unknown keys {list(part)}")
        return part

    return decode(whole)


def mapped(document: Any, function: Callable[[Node], Any]) -> Any:
    """Replace each record by the function's result, the innermost records first."""
    match document:
        case Node(tag, given):
            return function(Node(tag, mapped(given, function)))
        case dict():
            return {key: mapped(each, function) for key, each in document.items()}
        case list() | tuple():
            return type(document)(mapped(each, function) for each in document)
    return document


def built(record: Node) -> Any:
    """Make the dataclass that the record stands for."""
    if record.tag not in CLASSES:
        raise newer(f"The model holds a {record.tag[:40]!r}, which this release does not know")
    saved_class = class_of(record.tag)
    if unknown := sorted(record.fields.keys() - {field.name for field in fields(saved_class)}):
        raise newer(f"The model's {record.tag} has a field {unknown[0][:40]!r}, which this release does not know")
    return saved_class(**record.fields)
