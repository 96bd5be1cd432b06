"""What SQLite and PostgreSQL have in common: transactions that are repeated until they get through."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import tenacity

from asktell.errors import StorageError
from asktell.study.storage.base import Locks

FIRST_PAUSE = 0.002  # seconds before a second attempt, at most: about as long as another's write takes


class Transaction(Protocol):
    """Runs statements in which `?` stands for an argument."""

    def execute(self, statement: str, arguments: Sequence[Any] = (), /) -> Any:
        """Runs one statement, and returns its cursor."""

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> Any:
        """Runs a statement once for each row of arguments."""


class Database(ABC):
    """A place that can hold a study.

    A transaction is a function that is passed in, not a `with` block. Ctrl-C can strike between a context
    manager and its block, and would leave the transaction open.
    """

    label: str  # safe to show
    locks: Locks
    errors: tuple[type[Exception], ...]  # those of the driver

    def transact[T](self, work: Callable[[Transaction], T], *, write: bool, wait: float) -> T:
        """What `work` returns, once it is committed. Waits up to `wait` seconds for other writers."""

        def out_of_patience(state: Any) -> bool:
            error = state.outcome.exception()
            return state.seconds_since_start >= self.patience(error, wait)

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(self.errors),
            stop=out_of_patience,
            wait=tenacity.wait_random_exponential(multiplier=FIRST_PAUSE, max=self.longest_pause),
            reraise=True,
        )
        try:
            return retrying(self.attempt, work, write, wait)
        except self.errors as error:
            raise self.explain(error) from None  # the cause may quote a password

    def explain(self, error: Exception) -> StorageError:
        """A driver's error, for the user."""
        return StorageError(
            f"Cannot use the study {self.label}: {self.cause(error)}. Results told earlier were not changed. "
            "Check that it is an undamaged study that can be reached and written, and that the disk is not full."
        )

    @property
    @abstractmethod
    def longest_pause(self) -> float:
        """Seconds between two attempts, at most."""

    @abstractmethod
    def attempt[T](self, work: Callable[[Transaction], T], write: bool, wait: float) -> T:
        """One try, which leaves no transaction open however it ends."""

    @abstractmethod
    def patience(self, error: Any, wait: float) -> float:
        """For how many seconds a transaction that ends in this error is tried again."""

    @abstractmethod
    def cause(self, error: Exception) -> str:
        """What went wrong, in words that are safe to show."""

    @abstractmethod
    def holds_study(self, transaction: Transaction) -> bool:
        """Whether the study's tables exist."""

    @abstractmethod
    def prepare(self, transaction: Transaction) -> None:
        """Makes room for a study's tables, and shuts out others who would create them."""

    @abstractmethod
    def exclude_writers(self, transaction: Transaction) -> None:
        """Makes other writers of an existing study wait until the transaction ends."""
