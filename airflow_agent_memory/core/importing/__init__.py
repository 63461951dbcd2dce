"""What an import changes in a scope that has notes already."""
