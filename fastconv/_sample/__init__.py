"""Grid and affine sampling: checked and planned here, and run by `sample.pyx`."""
