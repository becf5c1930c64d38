"""The fill methods, as classes to configure: ``gw.fill(data, method=gw.methods.Linear())``."""

from typing import Any

from gapweave.methods.registry import FILL_METHODS, method_class

_NAME_OF_CLASS = {path.split(":")[1]: name for name, path in FILL_METHODS.items()}


def __getattr__(class_name: str) -> Any:
    if class_name not in _NAME_OF_CLASS:
        raise AttributeError(f"gapweave.methods has no {class_name!r}. It has: {', '.join(_NAME_OF_CLASS)}.")
    return method_class(_NAME_OF_CLASS[class_name])


def __dir__() -> list[str]:
    return sorted(_NAME_OF_CLASS)
