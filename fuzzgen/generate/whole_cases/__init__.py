"""Draws a whole case from a config entry: its features, its graph of kernels and its inputs."""
