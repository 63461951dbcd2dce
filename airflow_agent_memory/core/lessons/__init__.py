"""What a run may teach memory: quotes from its sources, and the checks that make a lesson of one."""
