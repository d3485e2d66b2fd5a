"""Staying within an API's rate, across threads."""

import threading
import time
from collections import deque

_lock = threading.Lock()


def wait_turn(turns: deque[float], seconds: float) -> None:
    """Let at most `turns.maxlen` calls go in any `seconds`. `turns` holds when the last ones go."""
    with _lock:
        now = time.monotonic()
        turn = max(now, turns[0] + seconds) if len(turns) == turns.maxlen else now
        turns.append(turn)
    time.sleep(turn - now)
