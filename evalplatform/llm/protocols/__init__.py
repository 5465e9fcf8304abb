"""One module for each wire protocol, with the functions of `wire.Wire`."""

from evalplatform.llm.protocols import openai_chat
from evalplatform.llm.protocols.wire import Wire

PROTOCOLS: dict[str, Wire] = {"openai-chat": openai_chat}
