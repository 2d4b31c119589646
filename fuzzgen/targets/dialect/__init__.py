"""How the installed compiler differs from the one that fuzzgen was written for. docs/dialects.md has the design."""
