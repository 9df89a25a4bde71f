"""Interrupts at each point where a real one could come."""

import itertools
import sys

from harness.memory import without_collections


def at_point(point, action, call):
    """Does the action where CPython would run a handler: at a function's entry, or after a call.

    Returns whether the call has that many points.
    """
    points, reached = itertools.count(), []

    def hook(frame, event, _):
        if event in ("call", "c_return") and next(points) == point:
            reached.append(point)
            action()

    # A collection runs other code's callbacks, which would swallow the interrupt.
    with without_collections():
        try:
            sys.setprofile(hook)
            call()
        except KeyboardInterrupt:
            pass
        finally:
            sys.setprofile(None)
    return bool(reached)


def interrupt():
    raise KeyboardInterrupt
