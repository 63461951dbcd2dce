"""What the fixtures are made of. ``docs/contributing.md`` describes them."""
