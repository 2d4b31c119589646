"""`fuzzgen serve` and `fuzzgen run --host`: runs cases on another machine."""
