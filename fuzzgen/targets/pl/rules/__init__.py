"""What pl allows, and how it treats a program."""
