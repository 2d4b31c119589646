"""What cann needs on a machine, for `doctor`."""

from collections.abc import Iterator

from fuzzgen.targets.target import Observation


def observe_machine() -> Iterator[Observation]:
    from fuzzgen.targets.cann.running import build

    for tool in build.HOW_TO_INSTALL:
        yield Observation(tool, build.find_tool(tool) or "not installed")
    status = build.status()
    state = "built" if status.built else "not built: the first run takes a minute or two"
    yield Observation("cache", f"{status.cache}: {state}")
    for sentence in status.missing:
        yield Observation("missing", sentence, blocks=True)
