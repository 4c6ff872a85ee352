"""NumPy's table of functions, which CuPy's and JAX's arrays follow too."""
