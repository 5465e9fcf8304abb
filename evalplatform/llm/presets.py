"""Starting points for the providers that most teams use."""

from typing import NamedTuple

from evalplatform.llm.targets import Protocol


class Preset(NamedTuple):
    title: str
    model_type: str
    protocol: Protocol
    base_url: str
    hint: str = ""


_LOCAL = "A server on your own network must be listed in EVALPLATFORM_ALLOWED_PRIVATE_HOSTS."

PRESETS = {
    "openai": Preset("OpenAI", "OPENAI_API", "openai-responses", "https://api.openai.com/v1"),
    "anthropic": Preset("Anthropic", "ANTHROPIC_API", "anthropic", "https://api.anthropic.com/v1"),
    "gemini": Preset("Gemini", "GEMINI_API", "gemini", "https://generativelanguage.googleapis.com/v1beta"),
    "azure": Preset(
        "Azure",
        "AZURE_API",
        "openai-responses",
        "",
        "The base URL is https://YOUR-RESOURCE.openai.azure.com/openai/v1, and a model's name is its deployment's.",
    ),
    "openrouter": Preset("OpenRouter", "OPENROUTER_API", "openai-chat", "https://openrouter.ai/api/v1"),
    "ollama": Preset(
        "Ollama",
        "OLLAMA",
        "openai-chat",
        "http://localhost:11434/v1",
        f"{_LOCAL} Ollama silently cuts conversations to its context size, so raise OLLAMA_CONTEXT_LENGTH.",
    ),
    "vllm": Preset(
        "vLLM",
        "VLLM",
        "openai-chat",
        "http://localhost:8000/v1",
        f"{_LOCAL} For tools, start vLLM with --enable-auto-tool-choice and --tool-call-parser.",
    ),
}
