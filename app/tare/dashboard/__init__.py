"""A review's overview: the checklist from import to report."""
