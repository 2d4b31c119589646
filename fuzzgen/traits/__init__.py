"""Words for what a program contains. Configs switch them, reports count them, and known bugs name them."""
