"""Has the official SDKs send the requests that `flow` sent, and read the answers of the mock that it was given.

The arguments are the mock's URL and the key. Stdin has each request's path and body. The caller compares what arrives.
"""

import json
import sys

import anthropic
import openai
from anthropic.types import MessageParam, ToolParam
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessageParam
from openai.types.responses import FunctionToolParam, ResponseInputItemParam
from pydantic import TypeAdapter

url, key = sys.argv[1:]
settings = {"api_key": key, "max_retries": 0, "_strict_response_validation": True}
gpt = openai.OpenAI(base_url=f"{url}/v1", **settings)
claude = anthropic.Anthropic(base_url=url, **settings)

# For each path: the call, and the SDK's own types for the lists in its body.
APIS = {
    "/v1/chat/completions": (
        gpt.chat.completions.create,
        {"messages": ChatCompletionMessageParam, "tools": ChatCompletionFunctionToolParam},
    ),
    "/v1/responses": (gpt.responses.create, {"input": ResponseInputItemParam, "tools": FunctionToolParam}),
    "/v1/messages": (claude.messages.create, {"messages": MessageParam, "tools": ToolParam}),
}

for path, body in json.load(sys.stdin):
    create, types = APIS[path]
    for name, item_type in types.items():
        adapter = TypeAdapter(item_type)
        for item in body.get(name, []):
            # Dumping it checks the inner lists too, which are read lazily.
            adapter.dump_python(adapter.validate_python(item), mode="json", warnings=False)
    assert create(**body).usage is not None
