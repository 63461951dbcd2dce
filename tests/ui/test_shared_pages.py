import pytest

from tests.api.memory import remember
from tests.api.test_shared import NEW, NOTE, S
from tests.harness.api import create_dag

IT = {"shared": "warehouse"}
SETTINGS = {"dag_ids": "sales_*\nelt", "team": "", "write": "review"}


@pytest.fixture
def admin(ui):
    client = ui("admin")
    client.do("shared/create", **IT, **SETTINGS)
    client.do("notes/add", IT, text=NOTE)
    return client


def test_the_access_page_shows_who_is_admitted_and_warns_of_a_typo(admin):
    for dag_id in ("etl", "sales_daily"):
        create_dag(dag_id)
    page = admin.read("shared/access", **IT)
    assert "No DAG has the id 'elt'. Did you mean 'etl'?" in page
    assert "1 DAG Admitted Now" in page
    admin.do("shared/admit", IT, **SETTINGS | {"dag_ids": "sales_*, etl", "write": "direct"})
    assert "2 DAGs Admitted Now" in admin.read("shared/access", **IT)
    assert "warehouse etl, sales_* Direct 1" in admin.read("shared")
    assert admin.post("shared/create", **IT, **SETTINGS).status_code == 409
    admin.do("shared/delete", IT)
    assert admin.post("shared/admit", IT, **SETTINGS).status_code == 404
    assert "No shared memories yet" in admin.read("shared")


def test_it_has_the_pages_of_a_scope(api, admin):
    task = api.task("sales_daily")
    proposal = remember(task, NEW, S)
    remember(task, "For the DAG.", S.replace("shared/warehouse", "dags/sales_daily"), review=True)
    for page in ("notes", "markdown", "history"):
        assert NOTE in admin.read(page, **IT), page
    assert NOTE in admin.do("preview/load", IT, prompt="", budget=2000)
    assert "shared:warehouse" in admin.read("")
    assert "shared:warehouse" in admin.read("", q="closes")
    review = admin.read("review", **IT)
    assert (NEW in review, "For the DAG." in review) == (True, False)
    admin.do("review/decide", id=proposal["id"], decision="approve")
    assert "Undo Run" in admin.read("history", **IT)


def test_a_dags_preview_can_include_it_for_those_who_may_read_it(ui, admin):
    dag, asked = {"dag_id": "sales_daily"}, {"prompt": "", "budget": 2000}
    assert "With shared:warehouse" in admin.read("preview", **dag)
    assert NOTE not in admin.do("preview/load", dag, **asked)
    assert NOTE in admin.do("preview/load", dag, **asked, with_shared="warehouse")
    assert "warehouse" not in ui("user").page("preview", **dag)
    assert ui("user").post("preview/load", dag, **asked, with_shared="warehouse").status_code == 403


def test_another_teams_operator_sees_nothing_of_it(ui, admin, configure):
    configure("core", multi_team=True)
    create_dag("sales_daily", team="sales")
    admin.do("shared/admit", IT, **SETTINGS | {"team": "sales"})
    outsider = ui("op", teams=["finance"])
    for page in ("notes", "markdown", "preview", "history", "review", "shared/access"):
        assert outsider.get(page, **IT).status_code == 403, page
    assert "shared=warehouse" not in outsider.page("shared") + outsider.page("") + outsider.page(
        "", q="closes"
    )
    assert '<option value="sales" selected>' in ui("op", teams=["sales"]).page("shared/access", **IT)
