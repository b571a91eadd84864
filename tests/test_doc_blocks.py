"""The runner behind `make docs` runs what it should, and fails when a block does."""

import pytest

from tests import doc_blocks

pytestmark = pytest.mark.any_isa

PAGE = """\
```python
answer = 42
```

```sh
not python
```

- In a list:

  ```python
  assert answer == {expected}
  ```
"""


@pytest.mark.parametrize(("expected", "status"), [(42, 0), (41, 1)])
def test_a_pages_blocks_share_a_namespace_and_keep_their_lines(tmp_path, capfd, expected, status):
    page = tmp_path / "page.md"
    page.write_text(PAGE.format(expected=expected))
    assert doc_blocks.main([page]) == status
    assert ("line 12" in capfd.readouterr().err) == bool(status)
