import io

import numpy as np
import pytest

from fuzzgen.hardware.dumps import transpose


@pytest.mark.parametrize("shape", [(9,), (9, 11), (2, 50), (50, 2), (2, 3, 7, 2, 3), (1, 5, 1, 6)])
def test_blocks_of_a_column_major_array_come_out_in_row_major_order(monkeypatch, shape):
    monkeypatch.setattr(transpose, "_RUN", 4)
    values, target = np.arange(np.prod(shape), dtype="<i2").reshape(shape), io.BytesIO()
    transpose.to_row_major(io.BytesIO(values.tobytes("F")).read, target, shape, values.dtype)
    assert target.read() == values.tobytes("C")
