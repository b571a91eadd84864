"""Matrix products over any axes, planned here and run by `matmul.pyx`."""
