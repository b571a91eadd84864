# How a window moves along one axis, as `Window` in `_core/windows.py`, but in 64 bits.

ctypedef struct Window:
    Py_ssize_t size, out_size, kernel, stride, dilation
    Py_ssize_t begin, end  # the padding on each side
