"""Learning is many small products. Spread over threads they take longer, and their last digits vary with the cores."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

_lock, _limits = threading.Lock(), ExitStack()
_learning = 0  # the limit is the whole process's, so the last to leave lifts it


@contextmanager
def one_blas_thread(libraries: ThreadpoolController) -> Iterator[None]:
    global _learning
    with _lock:
        _learning += 1
        _limits.enter_context(libraries.limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            _learning -= 1
            if not _learning:
                _limits.close()
