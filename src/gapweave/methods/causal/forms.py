"""Which methods have a causal form."""

from gapweave.core.errors import OptionError
from gapweave.methods.base import Method
from gapweave.methods.causal.locf import CausalLocf
from gapweave.methods.registry import FILLERS


def causal_form(method: Method, estimate: str = "median") -> Method:
    """The method whose ``fit`` gives a ``CausalModel``, with fills that are medians or means."""
    name = FILLERS.name_of(method)
    if name == "locf":
        return CausalLocf()
    raise OptionError(
        f"The method {name} looks at later rows, so it cannot fill causally. Use weave, gaussian or locf, "
        "or leave out causal=True."
    )
