"""`discover(per="event")`: the patterns that precede the incidents of a stream."""
