"""Fixtures that start the real daemon, and fail the test if it does not end cleanly."""

import contextlib
import itertools

import pytest

pytest.register_assert_rewrite("harness")

from harness import Daemon  # noqa: E402


@contextlib.contextmanager
def daemons(folder):
    numbers = itertools.count()
    with contextlib.ExitStack() as stack:

        def start(*arguments, wait=True, **options):
            daemon = Daemon(folder / f"daemon{next(numbers)}", *arguments, wait=False, **options)
            stack.callback(lambda: daemon.stopped or daemon.stop())
            if wait:
                daemon.wait_ready()
            return daemon

        yield start


@pytest.fixture
def serve(tmp_path):
    """`serve(*arguments)` starts a daemon with an empty store; see harness.Daemon."""
    with daemons(tmp_path) as start:
        yield start


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """A daemon with the default options, shared by a file's tests."""
    with daemons(tmp_path_factory.mktemp("shared")) as start:
        yield start()
