"""The benchmark of the search for blind spots."""
