"""Readers of corpora and taxonomies, the splits, and the data set as integer arrays."""
