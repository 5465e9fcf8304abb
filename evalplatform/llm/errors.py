"""Why a model call gave no reply. The text of these errors is stored and shown, so it never holds a key."""


class ModelError(Exception):
    """This call failed, after any retries."""


class ContextOverflow(ModelError):
    """The conversation is too long for the model."""


class FatalError(Exception):
    """Every later call would fail too: a wrong key, an empty quota, a refused address. It ends the whole run."""
