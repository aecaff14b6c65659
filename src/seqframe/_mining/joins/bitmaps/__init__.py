"""Joins on a bitmap projection: the events that can follow one pattern, stored as bit sets."""
