"""Support for `cann`, the `pypto` wheel on PyPI: its limits, code writer and driver."""
