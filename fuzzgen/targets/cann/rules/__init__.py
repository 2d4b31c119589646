"""What cann allows, and how it treats a program."""
