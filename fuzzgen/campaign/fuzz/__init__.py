"""`fuzz`: checks programs on one compiler, and keeps what fails as findings in a folder."""
