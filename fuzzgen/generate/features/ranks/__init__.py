"""Programs for several ranks: a finished case is given exchanges between the ranks that run it."""
