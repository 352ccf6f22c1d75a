"""Compiling the kernels with numba."""
