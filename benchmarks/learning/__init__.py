"""Whether an agent gets better from run to run, on a real model."""
