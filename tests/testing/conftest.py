import pytest

from fastconv.testing import _catalogue, _factors
from fastconv.testing._vast_cases import vast


@pytest.fixture
def small_catalogue(monkeypatch):
    """Leave out the cases of real layers, where a test does not need their time."""
    first_sources = {family: sources[:1] for family, sources in _catalogue._FAMILIES.items()}
    monkeypatch.setattr(_catalogue, "_FAMILIES", first_sources)


@pytest.fixture
def few_mixes(monkeypatch):
    """Cut each covering design from hundreds of rows to about ten, and leave out the vast cases."""
    monkeypatch.setattr(_factors, "_ROWS", 3)
    families = _catalogue._FAMILIES.items()
    others = {family: [s for s in sources if s is not vast] for family, sources in families}
    monkeypatch.setattr(_catalogue, "_FAMILIES", others)
