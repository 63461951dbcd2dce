from airflow.sdk.configuration import conf

from airflow_agent_memory import settings


def test_a_setting_follows_the_configuration_and_the_environment(configure):
    assert settings.language() == "english"
    conf.add_section(settings.SECTION)
    try:
        conf.set(settings.SECTION, "language", "french")
        assert settings.language() == "french"
        configure(language="german")
        assert settings.language() == "german"
    finally:
        conf.remove_section(settings.SECTION)
