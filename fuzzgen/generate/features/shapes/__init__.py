"""Features for the shapes of tiles: views, tails and more axes."""
