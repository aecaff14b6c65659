"""Convert the order column to ticks, the unit of `SequenceDatabase.times`, and convert ticks back.

`dtype_conversion` parses text and objects to a sortable dtype. `sort_keys` converts that to integers for
sorting the rows, and converts the keys of the assembled events to ticks. `TimeEncoding` defines a tick.
"""
