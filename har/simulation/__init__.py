"""A synthetic warehouse, written in real file formats."""
