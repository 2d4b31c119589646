"""`doctor --adapt`: works out how the installed compiler differs from the reference."""
