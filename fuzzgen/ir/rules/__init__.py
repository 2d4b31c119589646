"""The verifier's rules for each kind of statement. Each raises `Invalid`, or defines the statement's results."""
