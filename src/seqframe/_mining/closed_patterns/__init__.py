"""Mining only the closed or the maximal patterns."""
