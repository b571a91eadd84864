import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import fastconv
from fastconv._shared import scratch

scratch.set_fencing(True)

settings.register_profile(
    "fastconv",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("fastconv")


def pytest_report_header():
    return f"fastconv instruction set: {fastconv.get_isa()}"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def set_threads():
    yield fastconv.set_num_threads
    fastconv.set_num_threads(None)
