"""The compiled kernels. Each instruction set has its own package of them."""
