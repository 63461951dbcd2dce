"""
Each customer has a memory of their own, over mapped tasks.

A task sees global notes, the DAG's and its customer's. It never sees another customer's.
"""

from airflow.sdk import DAG, Param, task

TICKETS = [
    {"customer": "acme", "text": "Where is our invoice? Please remember that we pay in euros."},
    {"customer": "globex", "text": "Can you resend the report? Remember that we only read PDFs."},
]

with DAG(
    "customer_replies",
    doc_md=__doc__,
    tags=["agent-memory"],
    params={"tickets": Param(TICKETS, type="array", items={"type": "object"})},
):

    @task
    def open_tickets(params):
        return params["tickets"]

    @task.memory_agent(
        system_prompt="You draft short replies to support tickets. Remember each customer's preferences.",
        memory={"key": "{{ task.op_kwargs.ticket.customer }}"},
    )
    def draft_reply(ticket):
        return f"Draft a reply to {ticket['customer']}, who wrote:\n\n{ticket['text']}"

    draft_reply.expand(ticket=open_tickets())
