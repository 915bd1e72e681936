"""Starts and stops local servers, for `make airflow` and the live tests."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import psutil

LOOPBACK = "127.0.0.1"
PATIENCE_SECONDS = 900
T = TypeVar("T")


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((LOOPBACK, port)) == 0


def wait_for(found: Callable[[], T | None], what: str, seconds: float = PATIENCE_SECONDS, every: float = 0.5) -> T:
    deadline = time.monotonic() + seconds
    while not (result := found()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds:g} s for {what}")
        time.sleep(every)
    return result


class Server(contextlib.AbstractContextManager["Server"]):
    """A process that ends, with its children, when the block does."""

    def __init__(self, command: list[Any], log: Path, stop_with: int = signal.SIGKILL, **options: Any) -> None:
        self.log, self.stop_with = log, stop_with
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("a") as output:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )

    def check(self) -> None:
        if self.process.poll() is not None:
            raise RuntimeError(f"A server ended. The end of {self.log}:\n{self.log.read_text()[-3000:]}")

    def wait_until(self, ready: Callable[[], Any]) -> None:
        wait_for(lambda: self.check() or ready(), f"the server that writes {self.log}")

    def stop(self) -> None:
        children = psutil.Process(self.process.pid).children(recursive=True) if self.process.poll() is None else []
        self.process.send_signal(self.stop_with)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        for child in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()
        self.process.wait()

    def __exit__(self, *_: object) -> None:
        self.stop()
