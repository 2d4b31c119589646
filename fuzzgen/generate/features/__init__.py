"""The features. Each is one record, in one file with its generator and its recogniser. registry.py finds them."""
