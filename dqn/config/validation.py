"""Checks a config against its schema, and words each mistake for the user."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from dqn.config.schema import known_keys
from dqn.errors import UserError, suggest
from dqn.tree import flatten

MAX_MISTAKES_SHOWN = 4


def validate[S: BaseModel](
    schema: type[S], config: Any, untrusted_file: Path | None = None, groups: Iterable[str] = ()
) -> S:
    """With `untrusted_file`, the config came from there, and the code that it names is never imported.

    `groups` are further names to suggest in place of a misspelt key.
    """
    try:
        return schema.model_validate(config, context=untrusted_file)
    except ValidationError as error:
        mistakes = error.errors()
        known = [*known_keys(schema, config), *groups] if isinstance(config, dict) else []
        lines = dict.fromkeys(_describe(mistake, known) for mistake in mistakes)
        raise UserError("\n".join(list(lines)[:MAX_MISTAKES_SHOWN])) from None


def _key(mistake: ErrorDetails) -> str:
    return ".".join(str(part) for part in mistake["loc"] if not str(part).startswith("<"))


def _describe(mistake: ErrorDetails, known: list[str]) -> str:
    key, value, kind = _key(mistake), mistake["input"], mistake["type"]
    message = mistake["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if kind == "extra_forbidden":
        first = next(iter(flatten({key: value})), key)
        return f"{first}: nothing in this run reads that key. {suggest(first, known)}"
    if kind == "missing" or value == "???":
        return f"{key}: it needs a value. Add {key}=..."
    if kind == "union_tag_invalid":
        kinds = [tag.strip("'<>") for tag in mistake["ctx"]["expected_tags"].split(", ")]
        return f"{key}.kind={value.get('kind')}: no such kind. {suggest(str(value.get('kind')), kinds)}"
    if kind in ("union_tag_not_found", "model_type"):
        return f"{key}={value}: should be a section of keys."
    if kind == "value_error" and isinstance(value, dict) and message.endswith("."):
        return message  # a check across keys, which names them itself
    return f"{key}={value}: {message}{'' if message[-1] in '.?' else '.'}"
