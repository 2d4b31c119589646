"""Reads any table of latencies by its name and value columns, as a tool wrote it or a spreadsheet saved it again."""
