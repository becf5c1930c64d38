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
    # These are imported only now, because they load Numba.
    if name == "gaussian":
        from gapweave.methods.causal.gaussian import CausalGaussian

        return CausalGaussian(of_mean=estimate == "mean", **vars(method))
    if name == "weave":
        from gapweave.methods.causal.weave import CausalWeave

        return CausalWeave(of_mean=estimate == "mean")
    raise OptionError(
        f"The method {name} looks at later rows, so it cannot fill causally. Use weave, gaussian or locf, "
        "or leave out causal=True."
    )
