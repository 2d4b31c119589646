"""What `fuzzgen serve` and `fuzzgen run --host` agree on. docs/formats.md describes the messages."""

import os
import re
from enum import IntEnum
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from fuzzgen.errors import InputError
from fuzzgen.ir.serial import MAX_BYTES
from fuzzgen.store.files import read_text
from fuzzgen.targets.identity import Build

MAX_MESSAGE = 2 * MAX_BYTES
"""A case travels as JSON text inside JSON, where its quotes are escaped."""
MAX_QUEUE = 1024
TOKEN_VARIABLE = "FUZZGEN_TOKEN"
_TOKEN = re.compile(r"[!-~]{16,512}")
_TOKEN_FILE_BYTES = 1 << 16


class Code(IntEnum):
    """JSON-RPC's own error codes, and then ours."""

    NOT_JSON = -32700
    BAD_REQUEST = -32600
    NO_METHOD = -32601
    BAD_PARAMS = -32602
    INTERNAL = -32603
    BAD_CASE = 1
    BAD_OPTIONS = 2
    CANNOT_RUN = 3
    BUSY = 4


class Greeting(BaseModel):
    """The result of `hello`."""

    model_config = ConfigDict(frozen=True)

    fuzzgen: str
    target: str
    compiler: str
    compiler_build: Build | None = None
    jobs: int = Field(ge=1, le=1 << 16)
    queue: int = Field(ge=0, le=MAX_QUEUE)


class Request(BaseModel):
    """The one parameter of `check` and of `locate`."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    case: str = Field(max_length=MAX_BYTES)
    name: str = Field("", max_length=255)
    """Only decides whether the case is in the sample that gets the full checks."""
    timeout: float = Field(gt=0, allow_inf_nan=False)
    latency: bool = True
    platform: str | None = Field(None, max_length=40)
    device: int = Field(0, ge=0)


def read_token(file: Path | None) -> str | None:
    """Reads it from the file, or else the environment. Never from the command line, which other users can read."""
    if file:
        token = read_text(file, _TOKEN_FILE_BYTES).strip()
    else:
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not token:
            return None
    if not _TOKEN.fullmatch(token):
        raise InputError(
            f"{file or TOKEN_VARIABLE}: a token is 16 to 512 ASCII characters without spaces. "
            "`openssl rand -hex 16` makes one."
        )
    return token
