"""How a name may be called, as released.txt writes it."""

import inspect

_MARKS = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**", "KEYWORD_ONLY": ":", "POSITIONAL_ONLY": "/"}


def parameters_of(value):
    """`name`, `/by_position`, `:by_keyword`, `*rest` or `**rest`, and `=` if it has a default."""
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        _MARKS.get(each.kind.name, "") + each.name + "=" * (each.default is not each.empty)
        for each in parameters
    ]


def takes(value, released):
    """Whether every call that fitted the `released` parameters fits `value`."""
    signature = inspect.signature(value)
    placed = [each.strip("/=") for each in released if each[0] not in "*:"]
    unnamed = [None for each in released if each[0] == "/"]
    named = [each for each in released if each[0] not in "*/"]
    try:
        signature.bind(*unnamed, **{each.strip(":"): None for each in named if each[-1] != "="})
        signature.bind(*unnamed, **{each.strip(":="): None for each in named})
    except TypeError:
        return False
    return list(signature.parameters)[: len(placed)] == placed
