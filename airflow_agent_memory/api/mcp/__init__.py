"""Memory for coding assistants. Only ``server`` imports the MCP SDK, which is optional."""
