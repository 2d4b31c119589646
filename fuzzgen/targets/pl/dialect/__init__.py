"""The tables of the words of pl, and how fuzzgen reaches the API of the installed one."""
