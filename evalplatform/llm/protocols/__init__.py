"""One module for each wire protocol, with the functions of `wire.Wire`."""

from evalplatform.llm.protocols import anthropic, gemini, openai_chat, openai_responses
from evalplatform.llm.protocols.wire import Wire

PROTOCOLS: dict[str, Wire] = {
    "openai-chat": openai_chat,
    "openai-responses": openai_responses,
    "anthropic": anthropic,
    "gemini": gemini,
}
