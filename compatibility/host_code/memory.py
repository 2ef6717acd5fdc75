"""Read and write parts of a record, by field names or by bytes."""

from compatibility.host_code.values import (
    WHOLE,
    Maybe,
    Path,
    Record,
    Region,
    Span,
    Value,
    as_record,
    blur,
    contains,
)

REST_OF_OBJECT = 1 << 40  # the size of a write whose end is not known


def region_of(at: Path | int | None, size: int | None) -> Region | None:
    """None if the access could be anywhere."""
    if size is None:
        return at if isinstance(at, tuple) else None
    return Span(at or 0, size) if isinstance(at, int) or at == WHOLE else None  # type: ignore[arg-type]


def read(record: Record, region: Region | None) -> Value:
    if region is None or any(_straddles(key, region) for key in record.parts):
        return blur(record)
    whole = _relative(region, region)
    parts = {_relative(key, region): it for key, it in record.parts.items() if contains(region, key)}
    parts[whole] = record.base(region)
    parts = {at: it._replace(is_shared=False) if isinstance(it, Maybe) else it for at, it in parts.items()}
    return Record(parts) if len(parts) > 1 else parts[whole]


def write(record: Record, region: Region | None, value: Value) -> Record:
    if region is None or any(_straddles(key, region) for key in record.parts):
        return Record({WHOLE: blur(record, value)._replace(is_shared=is_shared(record, WHOLE))})
    if isinstance(around := record.base(region), Maybe) and around.is_shared:
        return Record({**record.parts, region: blur(around, value)._replace(is_shared=True)})
    kept = {key: it for key, it in record.parts.items() if not contains(region, key)}
    written = as_record(value)
    kept[region] = value.base(_relative(region, region)) if isinstance(value, Record) else value
    for key, part in written.parts.items():
        if (absolute := _absolute(key, region)) is None:
            kept[region] = blur(value)
        elif absolute != region and contains(region, absolute):
            kept[absolute] = part
    result = Record(kept)
    for key, part in record.parts.items():
        if isinstance(part, Maybe) and part.is_shared and contains(region, key):
            result = share(result, key, part)
    return result


def share(record: Record, region: Region | None, content: Maybe) -> Record:
    """From now on, nothing can be known of the region."""
    region = WHOLE if region is None else region
    parts = {key: it for key, it in record.parts.items() if not contains(region, key)}
    parts = {key: blur(it) if _straddles(key, region) else it for key, it in parts.items()}
    return Record({**parts, region: blur(read(record, region), content)._replace(is_shared=True)})


def is_shared(record: Record, region: Region | None) -> bool:
    return any(
        isinstance(it, Maybe)
        and it.is_shared
        and (region is None or contains(key, region) or contains(region, key))
        for key, it in record.parts.items()
    )


def _straddles(key: Region, region: Region) -> bool:
    """Whether they overlap with neither inside the other, or may, being given in different terms."""
    if isinstance(key, Span) and isinstance(region, Span):
        overlap = key.start < sum(region) and region.start < sum(key)
        return overlap and not contains(key, region) and not contains(region, key)
    return isinstance(key, Span) != isinstance(region, Span) and bool(key) and bool(region)


def _relative(key: Region, region: Region) -> Region:
    if isinstance(region, Span) and isinstance(key, Span):
        return Span(key.start - region.start, key.size)
    return key if isinstance(key, Span) else key[len(region) :]


def _absolute(key: Region, region: Region) -> Region | None:
    if isinstance(key, Span):
        return (
            Span(region.start + key.start, key.size) if isinstance(region, Span) else None if region else key
        )
    return (None if key else region) if isinstance(region, Span) else region + key
