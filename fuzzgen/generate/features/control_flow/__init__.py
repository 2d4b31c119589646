"""Features for loops, branches and the scalars that steer them."""
