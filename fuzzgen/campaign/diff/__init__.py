"""`diff`: runs the same programs on two builds of a compiler, and says what the change between them did."""
