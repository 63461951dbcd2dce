"""How the cost of requests and upkeep grows with ten times the data."""
