"""Apply `session`, `outcome`, `first` and `collapse` to a `SequenceDatabase` before it is mined."""
