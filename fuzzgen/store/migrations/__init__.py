"""Every migration of a stored format. Each works on plain JSON as it is read, so no other code knows an old format.

A migration leaves alone what it does not recognise. The check of the current format then reports that with its place.
"""
