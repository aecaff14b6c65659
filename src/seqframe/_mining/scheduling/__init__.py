"""The depth-first search, run on threads in short kernel calls that Python can monitor and cancel."""
