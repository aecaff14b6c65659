"""The search for patterns that discriminate between classes: a few for `discover`, or many as features."""
