"""Ranks find each other through a store of keys: a file where we start them, and otherwise a server."""

import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from functools import cache
from itertools import count
from typing import Any

from torch import distributed

from dqn.errors import RankLostError, UserError
from dqn.ranks.group import LOOPBACK, Group
from dqn.ranks.heartbeat import Heartbeat
from dqn.ranks.ranks import Place

ARRIVAL_SECONDS = 600

_runs = count()  # A process that trains several runs gives each its own keys.


def launched_place(ranks: int) -> Place | None:
    """This process's place, if a launcher such as torchrun has started all of the ranks."""
    size = int(os.environ.get("WORLD_SIZE", 1))
    if size == 1 or not {"RANK", "MASTER_ADDR", "MASTER_PORT"} <= os.environ.keys():
        return None
    if size != ranks:
        raise UserError(f"ranks={ranks}, but the launcher started {size} processes. Make the two equal.")
    local = (
        int(os.environ.get(name, default)) for name, default in (("LOCAL_RANK", 0), ("LOCAL_WORLD_SIZE", 1))
    )
    return Place(int(os.environ["RANK"]), size, *local)


def launched_store(place: Place) -> Any:
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    return distributed.PrefixStore(f"dqn/{attempt}/{next(_runs)}", _server(place))


def file_store(path: str) -> Any:
    return distributed.FileStore(path)


@contextmanager
def meeting(place: Place, store: Any, has_ended: Callable[[], bool] = lambda: False) -> Iterator[Group]:
    """Waits for all ranks, unless one `has_ended`. An error within it is passed on to the others."""
    store.set(f"here/{place.index}", "yes")
    deadline = time.monotonic() + ARRIVAL_SECONDS
    while not store.check([f"here/{rank}" for rank in range(place.count)]):
        if has_ended() or time.monotonic() > deadline:
            raise RankLostError(f"ranks={place.count}: not all of them have started.")
        time.sleep(0.02)
    with ExitStack() as stack:
        heartbeat = Heartbeat(place, store)
        stack.callback(heartbeat.stop)
        group = stack.enter_context(closing(Group(place, store, heartbeat)))
        try:
            yield group
        except Exception as error:
            if not isinstance(error, RankLostError):
                heartbeat.report(str(error) if isinstance(error, UserError) else repr(error))
            raise


@cache
def _server(place: Place) -> Any:
    """torchrun serves the store itself. Otherwise rank 0 does."""
    is_local = place.local_count == place.count
    serves = not place.index and os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True"
    host, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    if is_local and "TORCHELASTIC_RUN_ID" not in os.environ:
        host = LOOPBACK
    # PyTorch's own socket would listen on every interface.
    listening = socket.create_server((LOOPBACK, port)).detach() if serves and is_local else None
    try:
        return distributed.TCPStore(
            host,
            port,
            is_master=serves,
            timeout=timedelta(seconds=ARRIVAL_SECONDS),
            wait_for_workers=False,
            master_listen_fd=listening,
        )
    except RuntimeError as error:
        raise UserError(f"The ranks cannot meet at {host}:{port}: {str(error).splitlines()[0]}") from None
