"""The ways to write a kernel, and the kernel that most features go into."""
