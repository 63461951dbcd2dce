# The tools come from the project's environment, so they are the versions that `uv run` gives.
exclude: ^tests/released/(released|[0-9.]+)/
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: uv run ruff check --fix
        language: system
        types: [python]
        require_serial: true
      - id: ruff-format
        name: ruff format
        entry: uv run ruff format
        language: system
        types: [python]
        require_serial: true
      - id: mypy
        name: mypy
        entry: uv run mypy
        language: system
        files: ^(airflow_agent_memory/|setup\.cfg$)
        pass_filenames: false
      - id: lint-imports
        name: lint-imports
        entry: uv run lint-imports
        language: system
        files: ^(airflow_agent_memory/|pyproject\.toml$)
        pass_filenames: false
