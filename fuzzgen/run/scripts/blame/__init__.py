"""Decides from evidence whose fault a failure of a hand-written program is."""
