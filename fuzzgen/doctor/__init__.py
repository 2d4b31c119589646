"""What is installed, and what the installed compiler still takes."""
