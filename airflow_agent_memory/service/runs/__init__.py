"""What belongs to a DAG run: its task identities, held changes, records and undo."""
