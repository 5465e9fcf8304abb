"""Why a call got no answer. The text of these errors is stored and shown, so it never holds a key."""


class ToolRefusal(Exception):
    """The tool said no. The model reads why, and the conversation goes on."""


class ToolFailure(Exception):
    """The tool broke, or its outcome is unknown. The conversation ends as `tool_error`."""


class SimulatorFailure(Exception):
    """The simulated user gave no usable reply. The conversation ends as `simulator_error`."""


class HarnessFailure(Exception):
    """The harness gave no usable reply. The conversation ends as `harness_error`."""
