"""The settings by which a user chooses the experts of the default method."""

from dataclasses import dataclass
from difflib import get_close_matches

from gapweave.core.errors import OptionError
from gapweave.ensemble.expert import Expert
from gapweave.experts.registry import EXPERTS, expert_class


@dataclass(frozen=True, kw_only=True)
class ExpertChoice:
    """Which experts take part.

    Attributes:
        experts: The names of those to use. By default all are offered, and each serves the tasks that it declares.
        without: The names of those to leave out.
    """

    experts: tuple[str, ...] = ()
    without: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for setting in ("experts", "without"):
            object.__setattr__(self, setting, _checked(setting, getattr(self, setting)))

    def takes_part(self, name: str) -> bool:
        return (not self.experts or name in self.experts) and name not in self.without

    def chosen_experts(self) -> dict[str, type[Expert]]:
        return {name: expert_class(name) for name in EXPERTS if self.takes_part(name)}


def _checked(setting: str, given: object) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, list | tuple | set) else (given,)
    for name in names:
        if not isinstance(name, str) or name not in EXPERTS:
            hint = "".join(f"Did you mean {close!r}? " for close in get_close_matches(str(name), EXPERTS, n=1))
            raise OptionError(
                f"There is no expert {name!r} for the setting {setting}. {hint}The experts are: {', '.join(EXPERTS)}."
            )
    return names
