from tools.admin import implementations, personas, stores, tools  # noqa: F401
