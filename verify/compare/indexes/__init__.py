"""Indexes of genomic files. They hold offsets, so each is judged together with its data."""
