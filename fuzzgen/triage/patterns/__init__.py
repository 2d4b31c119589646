"""The pattern language, in which the trigger of a bug is written as JSON. docs/guide/triggers.md describes it."""
