"""Figures, tables and documents, from a finished result."""
