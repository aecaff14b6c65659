"""Joins that scan the rows of the events that can follow an idlist."""
