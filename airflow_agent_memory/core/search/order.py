"""The order of an index's slots in the document."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from airflow_agent_memory.core.search.postings import Ints

# Copying a run of neighbouring slots takes about as long as picking this many one by one.
_SLOTS_PER_RUN = 1000


class DocumentOrder(NamedTuple):
    """The live slots, from the top of the document."""

    slots: Ints = np.empty(0, np.int64)
    #: The places in ``slots`` where a slot does not follow the one before it. Few edits make few.
    breaks: Ints = np.empty(0, np.int64)
    #: How many slots the index had, live or not.
    covered: int = 0

    def updated(self, live: NDArray[np.bool_], positions: Ints, versions: Ints, size: int) -> DocumentOrder:
        """The order for the index's columns as they are now, with ``size`` live slots."""
        slots = np.concatenate((self.slots, np.arange(self.covered, len(live))))
        # Most changes only add notes at the end, and then the earlier ones need not be checked.
        start = max(len(self.slots) - 1, 0)
        if len(slots) != size:
            slots, start = slots[live[slots]], 0
        if (np.diff(positions[slots[start:]]) <= 0).any():
            # Nearly sorted already, which a stable sort takes in linear time.
            slots, start = slots[np.lexsort((versions[slots], positions[slots]))], 0
        later = (np.diff(slots[start:]) != 1).nonzero()[0] + start + 1
        return DocumentOrder(slots, np.concatenate((self.breaks, later)) if start else later, len(live))

    def arranged(self, by_slot: NDArray[Any]) -> NDArray[Any]:
        """A copy of the live slots' values, in this order."""
        slots = self.slots
        if len(self.breaks) >= len(slots) // _SLOTS_PER_RUN:
            return by_slot[slots]
        runs = pairwise([0, *self.breaks.tolist(), len(slots)])
        return np.concatenate([by_slot[slots[start] : slots[end - 1] + 1] for start, end in runs])
