"""Forward and transposed convolution: one engine, planned here and run by `conv.pyx`."""
