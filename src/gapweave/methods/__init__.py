"""The fill and forecast methods, as classes to configure: ``gw.fill(data, method=gw.methods.Linear())``."""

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
