"""Dataclasses, containers and arrays as JSON. Each JSON object is a tag, which says what its content stands for."""

import math
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from gapweave.core.errors import OptionError
from gapweave.storage.types import Types


def encoded(whole: Any, types: Types) -> tuple[Any, list[np.ndarray]]:
    """The JSON, and the arrays that it numbers. Fields with the metadata ``saved: False`` are left out."""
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
        if not (is_dataclass(part) and types.allows(type(part))):
            raise OptionError(
                f"The model holds a {type(part).__module__}.{type(part).__name__}, which is not among the types that "
                "a saved model may hold (storage/types.py). Only gapweave's own methods can be saved."
            )
        saved = (field.name for field in fields(part) if field.metadata.get("saved", True))
        return {"type": type(part).__name__, "fields": {name: encode(getattr(part, name)) for name in saved}}

    return encode(whole), arrays


def decoded(whole: Any, arrays: Sequence[np.ndarray], types: Types) -> Any:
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
            case {"type": str(name), "fields": dict(given)}:
                return types.built(name, {field: decode(each) for field, each in given.items()})
            case dict():
                raise ValueError(f"it has the unknown tag {list(part)}")
        return part

    return decode(whole)
