"""Idlist representations, and the joins that extend a pattern in each.

docs/internals/engine.md defines the terms: end event, window stop, scan, bitmap projection and lane.
"""
