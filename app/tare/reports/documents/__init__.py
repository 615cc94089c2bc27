"""The written report: one outline, laid out as HTML and as Word."""
