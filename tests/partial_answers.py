"""What a partial answer means, said in spans and with no tags."""


def agrees(spans, verdict):
    """Whether a tagging has every marked span, and no other where its type was looked for."""
    return set(verdict.spans) <= set(spans) and not any(
        span.start < end and start < span.end and (types is None or span.label in types)
        for span in set(spans) - set(verdict.spans)
        for start, end, types in verdict.ranges
    )
