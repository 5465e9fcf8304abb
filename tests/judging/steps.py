import json

from evalplatform.llm.messages import Message, ToolCall


def system(text):
    return Message(role="system", content=text)


def user(text):
    return Message(role="user", content=text)


def reply(text):
    return Message(role="assistant", content=text)


def calls(*names, arguments="{}"):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return Message(role="assistant", tool_calls=[ToolCall(id="same", name=name, arguments=text) for name in names])


def result(text, **fields):
    return Message(role="tool", content=text, tool_call_id="same", **fields)


def no_store(pointer, store):
    raise LookupError("The run has no store.")


def sent(model_server, position=-1):
    """All the text of one request to the judge."""
    return "\n".join(message["content"] for message in model_server.requests_to("judge")[position]["messages"])
