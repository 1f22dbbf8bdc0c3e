"""For commands that run until they are stopped."""

import logging
import signal


def run_as_daemon() -> None:
    """Log with times, and treat a service manager's request to stop like Ctrl-C."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logger = logging.getLogger("hedgerow")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
