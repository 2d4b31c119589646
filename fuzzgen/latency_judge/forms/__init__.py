"""One reader for each form of results file. Each gives a `Run`."""
