"""What a case must compute, how far off a correct compiler may be, and comparing against that."""
