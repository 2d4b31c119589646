import pytest

from fuzzgen.errors import InputError
from fuzzgen.run.devices import parse_devices


def test_devices_are_numbers_and_ranges():
    assert parse_devices("3") == (3,)
    assert parse_devices("0, 4-6,5") == (0, 4, 5, 6)


@pytest.mark.parametrize("text", ["", "-1", "3-1", "0,,1", "all"])
def test_anything_else_is_refused(text):
    with pytest.raises(InputError, match="not a device's number"):
        parse_devices(text)
