from tests.sync.repositories import ORDERS, REFUNDS

PATH = "memory/shared/warehouse/MEMORY.md"


def test_a_shared_memory_is_published_and_pulled(memory, reviewer):
    memory.call("PUT", "/shared/warehouse/access", json={"admitted_dags": ["etl"]})
    memory.call("PUT", "/shared/warehouse", json={"content": ORDERS})
    memory.sync("publish")
    assert reviewer.read(PATH) == ORDERS
    reviewer.push({PATH: ORDERS + REFUNDS})
    assert memory.outcomes("pull") == {PATH: "pulled"}
    assert memory.call("GET", "/shared/warehouse")["content"] == ORDERS + REFUNDS
    assert memory.call("GET", "/shared/warehouse/access")["admitted_dags"] == ["etl"]

    memory.call("DELETE", "/shared/warehouse/access", params={"with_notes": True})
    memory.sync("pull")
    assert (memory.statuses(), memory.call("GET", "/shared")["shared"]) == ({PATH: "missing"}, [])


def test_one_that_a_pull_creates_admits_no_dag(memory, reviewer):
    reviewer.push({PATH: ORDERS, "memory/shared/-bad/MEMORY.md": ORDERS})
    assert memory.outcomes("pull") == {PATH: "pulled", "memory/shared/-bad/MEMORY.md": "refused"}
    [created] = memory.call("GET", "/shared")["shared"]
    assert (created["name"], created["admitted_dags"], created["note_count"]) == ("warehouse", [], 1)
