import signal


def pytest_configure():
    # A shell's background jobs ignore Ctrl+C, and so would the servers that the tests stop with it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
