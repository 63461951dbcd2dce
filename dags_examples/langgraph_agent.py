"""
A LangGraph agent with the same memory: `load()` for its prompt, and `as_tools()` for its tools.

It needs `apache-airflow-providers-common-ai[langchain]`, the LangChain package of your model's provider, and
the connection `langchain_default`.
"""

from airflow.sdk import DAG, Param, task

from airflow_agent_memory import AgentMemoryHook

with DAG(
    "langgraph_agent",
    doc_md=__doc__,
    tags=["agent-memory"],
    params={"request": Param("The vendor feed is late on Mondays. Keep that in mind.", type="string")},
) as dag:

    @task
    def assist(params):
        from airflow.providers.common.ai.hooks.langchain import LangChainHook
        from langchain.agents import create_agent

        memory = AgentMemoryHook()
        agent = create_agent(
            LangChainHook(llm_conn_id="langchain_default").get_chat_model(),
            tools=memory.as_tools(),
            system_prompt="Save facts that will help later runs with `remember`.",
        )
        prompt = f"{memory.load(params['request'])}\n\n{params['request']}"
        return agent.invoke({"messages": [{"role": "user", "content": prompt}]})["messages"][-1].text

    assist()
