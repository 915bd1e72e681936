"""Fits models side by side, with one thread to each."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController, threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The results, in order. The libraries that `work` uses must be imported already.

    A library's own threads spin while they wait for each other, which is over ten times slower on a busy machine.
    """
    libraries = ThreadpoolController()
    alone = partial(libraries.limit, limits=1, user_api="openmp")  # OpenMP's limit is set in each thread.
    with (
        warnings.catch_warnings(action="ignore"),  # Those of models that stop before they converge.
        libraries.limit(limits=1, user_api="blas"),
        ThreadPoolExecutor(cpu_count(), initializer=alone) as pool,
    ):
        return list(pool.map(work, items))


@contextmanager
def torch_on_one_thread() -> Iterator[None]:
    """For the same reason. These networks are too small to gain from more."""
    import torch

    torch.get_num_threads()  # Its first use of threads would undo the limit.
    with threadpool_limits(1):
        yield
