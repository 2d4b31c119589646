"""The `cann` target: the `pypto` wheel on PyPI."""
