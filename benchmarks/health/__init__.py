"""How well and how fast the health check finds duplicates and conflicts."""
