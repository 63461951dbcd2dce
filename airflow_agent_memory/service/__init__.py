"""Each use case once: permission, limits, secrets and one transaction."""
