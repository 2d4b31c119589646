"""Lets every test interrupt the commands that it starts."""

import signal

# A shell starts a background job with Ctrl-C ignored, and each child of the tests would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
