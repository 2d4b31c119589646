"""The pattern language, in which the trigger of a bug is written as JSON. docs/patterns.md describes it."""
