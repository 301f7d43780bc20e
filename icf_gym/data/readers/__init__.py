"""Readers. Each format becomes batches of columns, and `assemble` turns those into `Ratings`."""
