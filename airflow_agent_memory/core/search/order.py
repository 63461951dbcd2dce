"""The order of an index's slots in the document."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from airflow_agent_memory.core.search.postings import Ints

# Copying a run of neighbouring slots takes about as long as picking this many one by one.
_SLOTS_PER_RUN = 1000


class DocumentOrder:
    """
    The live slots, from the top of the document.

    After few edits they are a few runs of consecutive slots, whose values are copied as slices.

    :param slots: The live slots, in order.
    :param covered: How many slots the index had, live or not.
    """

    def __init__(self, slots: Ints | None = None, covered: int = 0) -> None:
        self.slots = slots = np.empty(0, np.int64) if slots is None else slots
        self._covered = covered
        starts = (slots[1:] - slots[:-1] != 1).nonzero()[0] + 1
        self._runs = []
        if len(starts) < len(slots) // _SLOTS_PER_RUN:
            bounds = pairwise([0, *starts.tolist(), len(slots)])
            self._runs = [slice(slots[start], slots[end - 1] + 1) for start, end in bounds]

    def updated(self, live: NDArray[np.bool_], positions: Ints, versions: Ints, size: int) -> DocumentOrder:
        """The order for the index's columns as they are now, with ``size`` live slots."""
        slots = np.concatenate((self.slots, np.arange(self._covered, len(live))))
        # Most changes only add notes at the end, and then the earlier ones need not be checked.
        unchecked = slots[max(len(self.slots) - 1, 0) :]
        if len(slots) != size:
            unchecked = slots = slots[live[slots]]
        if (np.diff(positions[unchecked]) <= 0).any():
            # Nearly sorted already, which a stable sort takes in linear time.
            slots = slots[np.lexsort((versions[slots], positions[slots]))]
        return DocumentOrder(slots, len(live))

    def arranged(self, by_slot: NDArray[Any]) -> NDArray[Any]:
        """A copy of the live slots' values, in this order."""
        return np.concatenate([by_slot[run] for run in self._runs]) if self._runs else by_slot[self.slots]
