"""fastconv with ``precision="high"``, which allows algorithms that multiply less."""

from functools import partial

from bench.contenders import fastconv

VERSION = fastconv.VERSION

prepare = partial(fastconv.prepare, precision="high")
