"""All that knows Numba: compiling and caching, random numbers, a table's record, and kernels."""
