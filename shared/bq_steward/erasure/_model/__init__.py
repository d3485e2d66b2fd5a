"""Values and pure folds: the records, the map, and how each person stands."""
