"""Takes a program through the real compiler in a child process, and gives a verdict."""
