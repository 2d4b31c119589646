"""`python -m fuzzgen`."""

from fuzzgen.cli import main

main(prog_name="fuzzgen")
