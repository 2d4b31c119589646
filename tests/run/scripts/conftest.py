from tests.targets.pl.conftest import driver  # noqa: F401
