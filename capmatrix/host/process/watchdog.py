"""One thread that stops each tool which runs too long or prints too much.

Waiting for a process with a timeout polls, which would slow down every short run, and a thread for
each process would cost as much as starting it.
"""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

_TICK = 0.1


@dataclass(eq=False)
class Watch:
    ticks_left: int
    """Ticks are counted because the clock keeps going while a run is suspended."""
    must_stop: Callable[[], bool]
    stop: Callable[[], None]
    was_stopped: bool = False


class _Watchdog:
    """Its thread ends at the first tick that finds nothing to watch."""

    def __init__(self) -> None:
        self._watches: set[Watch] = set()
        self._lock = threading.Lock()
        self._is_awake = False

    def add(self, watch: Watch) -> None:
        with self._lock:
            self._watches.add(watch)
            if not self._is_awake:
                threading.Thread(target=self._run, daemon=True).start()
                self._is_awake = True

    def remove(self, watch: Watch) -> None:
        with self._lock:
            self._watches.discard(watch)

    def _run(self) -> None:
        while True:
            time.sleep(_TICK)
            with self._lock:
                if not self._watches:
                    self._is_awake = False
                    return
                for watch in self._watches:
                    watch.ticks_left -= 1
                    if watch.ticks_left < 0 or watch.must_stop():
                        watch.was_stopped = True
                        watch.stop()


@cache
def _watchdog_of(_process: int) -> _Watchdog:
    return _Watchdog()


@contextmanager
def watched(
    seconds: float, must_stop: Callable[[], bool], stop: Callable[[], None]
) -> Iterator[Watch]:
    """Call `stop` if the block takes longer than `seconds`, or as soon as `must_stop` says so."""
    watch, watchdog = Watch(math.ceil(seconds / _TICK), must_stop, stop), _watchdog_of(os.getpid())
    try:
        watchdog.add(watch)
        yield watch
    finally:
        watchdog.remove(watch)
