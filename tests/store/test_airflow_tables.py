from tests.api.memory import ETL, B, refused, remember, texts


def test_ids_with_characters_that_airflows_columns_cannot_hold_on_mysql(any_database, api):
    admin, scope = api("admin"), f"{B}/dags/\U00020bb7_feed"
    refused(admin.get(f"{ETL}/runs/😀"), 404, "has no run")
    refused(admin.post(f"{scope}/runs/monday/undo"), 404, "has no run")
    remember(api("admin", username="😀"), "Kept", scope, key="😀")
    assert texts(admin, scope, key="😀") == ["Kept"]
