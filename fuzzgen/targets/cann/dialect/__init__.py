"""The tables of the words of cann."""
