"""`fuzzgen compare`: compares the raw output files of a device with a reference."""
