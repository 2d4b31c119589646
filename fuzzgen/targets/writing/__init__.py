"""What the targets and the golden share to write a case as Python: a tree of lines, and the text of ops."""
