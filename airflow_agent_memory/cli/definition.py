def get_cli_commands():
    return []
