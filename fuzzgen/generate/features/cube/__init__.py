"""Features for matmuls, and for kernels that use both the cube and the vector unit."""
