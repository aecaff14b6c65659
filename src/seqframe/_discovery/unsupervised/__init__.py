"""`discover` without classes: the search for patterns that are more frequent than the null model expects."""
