"""Changes that take effect only when their task succeeds, for ``write="on_success"``."""
