"""How the installed compiler differs from the one that fuzzgen was written for. See docs/guide/dialects.md."""
