"""Features that change how a case is written or compiled, and not what it computes."""
