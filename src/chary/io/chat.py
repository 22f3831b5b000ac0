"""Chat messages as text."""

import json
from collections.abc import Mapping

import numpy as np


def is_chat(cell: object) -> bool:
    return isinstance(cell, list | tuple | np.ndarray) and len(cell) > 0 and isinstance(cell[-1], Mapping)


def message_text(message: Mapping) -> str:
    """Its content, and then any tool calls. Parts that are not text, such as images, are left out."""
    content = message.get("content")
    if isinstance(content, list | tuple | np.ndarray):
        parts = (part.get("text") if isinstance(part, Mapping) else part for part in content)
        content = "\n".join(str(part) for part in parts if part)
    lines = [] if content is None or content == "" else [str(content)]
    calls = message.get("tool_calls")
    for call in () if calls is None else calls:
        function = call.get("function") or call
        arguments = function.get("arguments")
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False, default=str)
        lines.append(f"{function.get('name')}({arguments})")
    return "\n".join(lines)


def transcript(cell: object) -> str:
    """A whole prompt or completion. Where it has several messages, each starts with its role."""
    if isinstance(cell, str):
        return cell
    messages = [cell] if isinstance(cell, Mapping) else cell
    if not isinstance(messages, list | tuple | np.ndarray):
        return "" if cell is None else str(cell)
    if len(messages) == 1 and is_chat(messages):
        return message_text(messages[0])
    return "\n".join(
        f"{each.get('role')}: {message_text(each)}" if isinstance(each, Mapping) else str(each) for each in messages
    )
