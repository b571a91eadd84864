"""Pooling and unpooling: checked and planned here, and run by `pool.pyx` and `unpool.pyx`."""
