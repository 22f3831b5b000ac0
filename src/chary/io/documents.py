"""JSON documents, gzipped or not, checked against a pydantic model."""

import gzip
import json
import os
import zlib
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from chary.errors import InputError
from chary.io.reading import existing_file

MAX_DOCUMENT_BYTES = 2**30
Schema = TypeVar("Schema", bound=BaseModel)


def read_document(source: str | os.PathLike, schema: type[Schema], what: str, version: int) -> Schema:
    path = existing_file(source)
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            # Counted as it unpacks, in pieces: one large read would reserve the whole limit.
            pieces = (
                []
                if path.stat().st_size > MAX_DOCUMENT_BYTES
                else [file.read(2**24) for _ in range(MAX_DOCUMENT_BYTES >> 24)]
            )
            if file.read(1):
                raise InputError(f"it is past the limit of {MAX_DOCUMENT_BYTES >> 30} GiB")
        document = json.loads(b"".join(pieces), object_pairs_hook=_unique)
    except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
        raise InputError(f"{path} cannot be read as {what}: {error}.") from None
    if not isinstance(document, dict) or "format" not in document:
        raise InputError(f'{path} is not {what}: that is a JSON object with "format": {version}.')
    if document["format"] != version:
        raise InputError(
            f"{path} has format {document['format']!r}; this chary reads {version}. A newer chary may read it."
        )
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        fault = max(error.errors()[:4], key=lambda fault: sum(isinstance(part, int) for part in fault["loc"]))
        field, *inner = fault["loc"]
        place = f"{field}{''.join(f'[{part}]' for part in inner if isinstance(part, int))}"
        raise InputError(f"{path} is not {what}: {place}: {fault['msg']}.") from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document = dict(pairs)
    if len(document) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {next(key for key in keys if keys.count(key) > 1)!r} appears twice")
    return document
