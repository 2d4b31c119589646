"""`fuzzgen judge`: decides whether new runs are a regression against old ones, and reports it."""
