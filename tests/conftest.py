import gc

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Spare the garbage collector the modules and tests, which are millions of objects and live to the end."""
    gc.freeze()
    gc.set_threshold(20_000)
