"""`fuzzgen bench`: times a folder of compiled models on a board."""
