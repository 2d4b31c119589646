"""Kernels that move rows by an index tensor."""
