"""The known bugs: their files, and what the installed compiler makes of their reproducers."""
