"""Which parameters a source writes to, through views, loops, branches and calls."""

import pytest

PROGRAM = """
@pl.program
class P:
    @pl.function(type=pl.FunctionType.InCore)
    def put(self, source: T, target: T) -> T:
        return pl.store(pl.load(source, [0, 0], [8, 8]), [0, 0], target)

    @pl.function
    def main(self, a: T, b: T, c: pl.Out[T], n: pl.Scalar[pl.INDEX]):
        BODY
""".replace(" T", " pl.Tensor[[8, 8], pl.FP32]").replace("[T]", "[pl.Tensor[[8, 8], pl.FP32]]")


@pytest.mark.parametrize(
    ("body", "written"),
    [
        ("r = self.put(a, c)", {2}),
        ("r = self.put(a, b)", {1, 2}),
        ("r = pl.assemble(pl.neg(a), b, [0, 0])", {2}),
        ("v = pl.reshape(a, [4, 16])\npl.write(v, [0, 0], 1.0)", {0, 2}),
        ("v = c\nfor i in pl.range(2):\n    r = self.put(a, v)\n    v = b", {1, 2}),
        ("for i, (v,) in pl.range(2, init_values=(c,)):\n    r = self.put(a, v)\n    w = pl.yield_(b)", {1, 2}),
        ("if n > 0:\n    v = pl.yield_(a)\nelse:\n    v = pl.yield_(c)\nr = self.put(b, v)", {0, 2}),
    ],
)
def test_a_parameter_is_written_if_any_of_its_names_is(driver, body, written):
    import pypto.language as pl

    from fuzzgen.targets.pl.capturing.writes import written_parameters

    program = pl.parse_program(PROGRAM.replace("BODY", body.replace("\n", "\n        ")))
    assert written_parameters(program, "main") == written


def test_the_scratch_of_a_gather_is_written(driver):
    import pypto.language as pl

    from fuzzgen.targets.pl.capturing.writes import written_parameters

    program = pl.parse_program("""
@pl.program
class P:
    @pl.function(type=pl.FunctionType.InCore)
    def main(self, x: pl.Tensor[[256], pl.FP16], at: pl.Tensor[[16, 16], pl.INT32], room: pl.Tensor[[256], pl.FP16]):
        t = pl.tile.mgather(x, at, coalesce="elem", target_memory=pl.MemorySpace.Mat, scratch=room)
""")
    assert written_parameters(program, "main") == {2}
