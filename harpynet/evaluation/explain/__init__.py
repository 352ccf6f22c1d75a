"""Finds the cause of each error on a data set."""
