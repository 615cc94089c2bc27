"""Sentences, tables, figures and documents, made from a snapshot and its result."""
