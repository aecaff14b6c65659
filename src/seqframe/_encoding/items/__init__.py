"""Encode the item columns, and convert between item codes, values and texts."""
