"""Running the passes over a table on a dask.distributed cluster."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from fixfirst.errors import WorkError
from fixfirst.tables.parts import Mapper

CONNECT_SECONDS = 10


@dataclass(frozen=True, eq=False)
class Cluster:
    """Like `map`. A task is a pure function of its item, so the scheduler can give a lost one to another worker."""

    client: Any

    def __call__(self, fn: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        from distributed import KilledWorker

        # The function may hold megabytes of what was learned. As a task of its own it travels once, and unlike
        # scattered data it can be had again when the worker that held it dies.
        shared = self.client.submit(_Sealed(fn).open, key=f"fixfirst-state-{uuid4().hex}")
        futures = [self.client.submit(_Sealed(item).apply, shared, key=f"fixfirst-{uuid4().hex}") for item in items]
        futures.reverse()
        try:
            while futures:
                yield futures.pop().result()
        except KilledWorker as error:
            raise WorkError(
                "One block of the table killed every worker that tried it, most likely for lack of memory. Give the "
                "workers more memory, or fewer threads each. The answers are safe."
            ) from error
        except CancelledError as error:
            raise WorkError("The cluster went away during a pass. The answers are safe: connect again.") from error


@dataclass(frozen=True, eq=False)
class _Sealed:
    """Keeps Dask from searching a value for tasks and rebuilding it."""

    value: Any

    def open(self) -> Any:
        return self.value

    def apply(self, fn: Callable[[Any], Any]) -> Any:
        return fn(self.value)


def mapper_for(engine: Any) -> Mapper:
    """For None, a dask.distributed Client, or the address of a scheduler."""
    if engine is None:
        return map
    try:
        from distributed import Client
        from distributed.comm.addressing import get_address_host_port
    except ImportError:
        raise WorkError("A cluster needs Dask. Install it with `pip install 'fixfirst[dask]'`.") from None
    if isinstance(engine, Client):
        return Cluster(engine)
    if not isinstance(engine, str):
        raise WorkError(f"The engine must be a dask.distributed Client or a scheduler's address, not {engine!r}.")
    try:
        get_address_host_port(engine)  # a Client that is given a malformed address hangs when it is collected
        return Cluster(Client(engine, timeout=CONNECT_SECONDS, set_as_default=False))  # type: ignore[no-untyped-call]
    except (OSError, ValueError, NotImplementedError) as error:
        raise WorkError(
            f"No Dask scheduler answers at {engine} ({error}). Give its address as tcp://HOST:PORT."
        ) from error
