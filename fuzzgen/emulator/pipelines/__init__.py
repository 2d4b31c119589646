"""The pipes inside one core, which work side by side: the flags that order them, and the cycles that they take."""
