"""The check that a cluster's workers run the same gapweave as the calling process."""

from importlib.metadata import version

from dask.base import get_scheduler

from gapweave.core.errors import GapweaveError


def check_worker_versions() -> None:
    """Refuse a cluster with another version, whose workers could misread the fitted model. Threads need no check."""
    client = getattr(get_scheduler(), "__self__", None)
    if not hasattr(client, "scheduler_info"):
        return
    ours = version("gapweave")
    # The function is from the standard library, so a worker can run it whatever is installed there.
    for address, theirs in client.run(version, "gapweave", on_error="return").items():  # type: ignore[union-attr]
        if theirs != ours:
            found = f"gapweave {theirs}" if isinstance(theirs, str) else "no gapweave"
            raise GapweaveError(
                f"The Dask worker at {address} has {found}, and this process has {ours}. Install gapweave {ours} on "
                "every worker, and start them again."
            )
