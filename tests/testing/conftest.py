import pytest

from fastconv.testing import _catalogue


@pytest.fixture
def small_catalogue(monkeypatch):
    """Leave out the cases of real layers, where a test does not need their time."""
    first_sources = {family: sources[:1] for family, sources in _catalogue._FAMILIES.items()}
    monkeypatch.setattr(_catalogue, "_FAMILIES", first_sources)
