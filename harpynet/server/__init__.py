"""`harpynet serve`: protocols only, on the names that the `harpynet` package makes public."""
