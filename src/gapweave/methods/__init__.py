"""The fill and forecast methods, as classes whose parameters are their settings.

A name such as ``"knn"`` stands for the class with its default settings. ``gapweave methods`` lists them all.

Examples
--------
>>> gw.methods.Knn(neighbours=5).neighbours
5
"""

from typing import Any

from gapweave.methods.registry import FILLERS, FORECASTERS, Registry

_REGISTRIES: tuple[Registry[Any], ...] = FILLERS, FORECASTERS
_CLASSES = {path.split(":")[1]: (registry, name) for registry in _REGISTRIES for name, path in registry.paths.items()}


def __getattr__(class_name: str) -> Any:
    if class_name not in _CLASSES:
        raise AttributeError(f"gapweave.methods has no {class_name!r}. It has: {', '.join(_CLASSES)}.")
    registry, name = _CLASSES[class_name]
    return registry.method_class(name)


def __dir__() -> list[str]:
    return sorted(_CLASSES)
