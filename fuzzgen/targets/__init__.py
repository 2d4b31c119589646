"""The compilers: what each allows, how it spells things, and how to drive it."""
