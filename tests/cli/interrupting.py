"""Acting between the transactions of an import or a move."""

from itertools import count

from airflow_agent_memory.service.upkeep.transactions import Transactions


class Kill(BaseException):
    pass


def before_each_transaction(patch, act):
    """Call ``act`` with the number of each transaction, from 1."""
    numbers, writing = count(1), Transactions.writing

    def interrupted(self):
        act(next(numbers))
        return writing(self)

    patch.setattr(Transactions, "writing", interrupted)
