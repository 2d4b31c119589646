"""Takes values out of parsed JSON in which any key may be absent or have another type."""

import math
from datetime import datetime, timezone
from typing import Any


def member(holder: Any, key: str) -> Any:
    return holder.get(key) if isinstance(holder, dict) else None


def text_member(holder: Any, key: str) -> str | None:
    value = member(holder, key)
    return value if isinstance(value, str) and value else None


def time_member(holder: Any, key: str) -> datetime | None:
    """Returns an ISO 8601 time. One with no time zone is taken as UTC."""
    text = text_member(holder, key) or ""
    try:
        time = datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=timezone.utc)


def as_number(value: Any) -> float:
    """Returns NaN for anything that is not a number, so that the rules drop the case and the report lists it."""
    if isinstance(value, bool):
        return math.nan
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
