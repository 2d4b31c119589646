"""From many failures to a short list of bugs: the fuzz loop, the reducer, findings and their report."""
