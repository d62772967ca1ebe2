"""Training rows as partitions, each read when it is needed. Rows in memory are a dataset of one partition."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

from betaline.engine.data.frame import ColumnNeeds, Frame
from betaline.errors import InvalidInputError, renumbered
from betaline.runtime.threads import Runner, each

Result = TypeVar("Result")


class Partition(Protocol):
    """Some consecutive rows. `first_row` numbers the first of them in the whole table."""

    @property
    def first_row(self) -> int: ...

    @property
    def rows(self) -> int: ...


@dataclass(frozen=True)
class _Whole:
    frame: Frame
    first_row: int = 1

    @property
    def rows(self) -> int:
        return self.frame.rows


@dataclass(frozen=True)
class Dataset:
    """`read` gives the columns of one of the `partitions`. It may be sent to other machines, by `run`.

    A `witness` is shown each frame of the `first_pass`, in order, which spares it a pass of its own.
    """

    partitions: Sequence[Partition]
    read: Callable[[ColumnNeeds, Any], Frame]
    run: Runner = each
    in_memory: bool = False
    witness: Callable[[Frame], None] | None = None

    @classmethod
    def of(cls, frame: Frame) -> "Dataset":
        return cls([_Whole(frame)], lambda _, whole: whole.frame, in_memory=True)

    def changed(self, needs: ColumnNeeds, change: Callable[[Frame], Frame]) -> "Dataset":
        """The dataset with `change` applied to each partition as it is read. Rows in memory are changed once."""
        if self.in_memory:
            return self.of(change(self.read(needs, self.partitions[0])))
        read = self.read
        return replace(self, read=lambda its_needs, partition: change(read(its_needs, partition)))

    def reading(self, needs: ColumnNeeds, work: Callable[[Frame], Result]) -> Callable[[Partition], Result]:
        """A function that reads a partition and does the work on it."""
        on_frame = partial(_read_and_work, self.read, needs, work)
        return on_frame if self.in_memory else partial(in_partition, on_frame)

    def map(self, needs: ColumnNeeds, work: Callable[[Frame], Result]) -> Iterator[Result]:
        """One pass: the work's result on each partition, in their order."""
        return self.run(self.reading(needs, work), self.partitions)

    def first_pass(self, needs: ColumnNeeds, work: Callable[[Frame], Result]) -> Iterator[Result]:
        if self.witness is None:
            yield from self.map(needs, work)
            return
        for frame, result in self.map(needs, lambda frame: (frame, work(frame))):
            self.witness(frame)
            yield result


def _read_and_work(
    read: Callable[[ColumnNeeds, Any], Frame], needs: ColumnNeeds, work: Callable[[Frame], Result], partition: Partition
) -> Result:
    return work(read(needs, partition))


def in_partition(work: Callable[[Any], Result], partition: Partition) -> Result:
    """Does the work on a partition, and numbers the rows in any error as in the whole table."""
    try:
        return work(partition)
    except InvalidInputError as error:
        raise renumbered(error, partition.first_row) from None
