"""Features for the ops of the vector unit."""
