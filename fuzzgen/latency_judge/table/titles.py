"""Says what the title of a column means. The lists hold titles in lower case, with only their letters and digits."""

import re
from dataclasses import dataclass

from fuzzgen.latency_judge.table.cells import TIME_UNITS
from fuzzgen.text import half_width


def _words(text: str) -> list[str]:
    return text.split()


NAMES = _words("""
    modelname model 模型 模型名称 benchmark testname test testcase casename case 用例 用例名称
    kernelname kernel opname op operator 算子 算子名称 apiname name 名称
""")
"""A case's name is made of all such columns, in this order whatever their order in the table."""
OTHER_NAMES = _words("optype function command script file label")
"""The first of these names the cases if none of `NAMES` does."""
QUALIFIERS = _words("modeltype coretype dtype datatype precision shape inputshapes inputdatatypes batch batchsize")
"""They tell the cases of one name apart."""
VALUES = _words(
    "latency taskduration duration realtime avg avgtime avglatency mean meantime meanlatency average median"
)
"""Of several times, the first of these is the latency."""
STATUSES = _words("status verdict outcome result passed success correct correctness check accuracy 状态 结果 精度")
UNITS = _words("unit units timeunit 单位")
LAUNCHES = _words("taskid taskstarttime starttime")
"""A table with such a column is a profiler's trace, which has a row for each launch."""

_BRACKETS_AT_END = re.compile(r"(.*)[(\[【]([^(\[【]*)[)\]】]\W*", re.DOTALL)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_TIME = re.compile(r"\b(latency|duration|time|runtime|elapsed|cycles)\b|耗时|用时|时延|延迟|延时|时间")
_NO_LATENCY = re.compile(
    r"\b(start|begin|end|stamp|date|wait|std|stddev|stdev|timeout|limit|ratio)\b|开始|结束|等待|戳"
)
_RATE = re.compile(r"throughput|bandwidth|speedup|flops|\b([tg]?ops|[fqt]ps|per s(ec(ond)?)?)\b|吞吐|带宽|加速比|帧率")
_PER_SECOND = re.compile(r"\b([kmgt]i?b|b|bytes|tokens?|items?|it|samples|images|imgs?|ops?|req) ?[/_ ] ?s(ec)?\b")


@dataclass(frozen=True)
class Title:
    text: str
    name: str
    """Its words in lower case, without the unit."""
    unit: str | None

    @property
    def key(self) -> str:
        return self.name.replace(" ", "")

    @property
    def is_time(self) -> bool:
        """Says whether the column surely holds lengths of time."""
        if _NO_LATENCY.search(self.name) or is_rate(self.text):
            return False
        return self.unit in TIME_UNITS or (self.unit in (None, "cycles") and _TIME.search(self.name) is not None)

    def is_called(self, wanted: str) -> bool:
        """The user may leave out the unit."""
        asked = parse_title(wanted)
        return asked.key == self.key and asked.unit in (None, self.unit)


def parse_title(text: str) -> Title:
    """The unit stands in brackets, as in `avg(ms)`, or is a last word, as in `latency_us`."""
    plain = half_width(text).strip()
    bracketed = _BRACKETS_AT_END.fullmatch(plain)
    words = _split(bracketed[1] if bracketed else plain)
    if bracketed:
        unit = parse_unit(bracketed[2])
    elif words and words[-1] in TIME_UNITS and words != ["s"]:
        unit = TIME_UNITS[words.pop()]
    else:
        unit = None
    return Title(text.strip(), " ".join(words), unit)


def parse_unit(text: str) -> str | None:
    unit = half_width(text).strip("()[] ").lower()
    return TIME_UNITS.get(unit, unit) or None


def is_rate(text: str) -> bool:
    """Says whether a title or a unit says that more is better."""
    spaced = " ".join(_split(text))
    return bool(_RATE.search(spaced) or _PER_SECOND.search(spaced) or _PER_SECOND.search(text.lower()))


def _split(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", _CAMEL_HUMP.sub(" ", text).lower())
