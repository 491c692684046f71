"""Checks requests against the official SDKs' types. Reads a JSON list of [sdk, body] on stdin."""

import json
import sys
from collections.abc import Iterator

import anthropic.types.message_create_params
import mistralai.client.models
import ollama._types
import openai.types.chat.completion_create_params
import openai.types.responses.response_create_params
from pydantic import BaseModel, TypeAdapter

TYPES = {
    "anthropic": anthropic.types.message_create_params.MessageCreateParamsStreaming,
    "chat": openai.types.chat.completion_create_params.CompletionCreateParamsStreaming,
    "responses": openai.types.responses.response_create_params.ResponseCreateParamsStreaming,
    "mistral": mistralai.client.models.ChatCompletionStreamRequest,
    "ollama": ollama._types.ChatRequest,
}
ADAPTERS = {}


def plain(value):
    """Lists are validated only as they are read."""
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True, mode="json")
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, Iterator)):
        return [plain(item) for item in value]
    return value


def unknown(sent, kept, place=""):
    """The fields that validation passed over, since the SDK does not have them."""
    if isinstance(sent, dict):
        for key, item in sent.items():
            yield from unknown(item, kept[key], f"{place}.{key}") if key in kept else [f"{place}.{key}"]
    elif isinstance(sent, list):
        for item, same in zip(sent, kept, strict=True):
            yield from unknown(item, same, place)


found = set()
for sdk, body in json.load(sys.stdin):
    if sdk not in ADAPTERS:
        ADAPTERS[sdk] = TypeAdapter(TYPES[sdk])
    found.update(unknown(body, plain(ADAPTERS[sdk].validate_python(body)), sdk))
print(json.dumps(sorted(found)))
