"""Tables of finished text, which the terminal, the reports and the web pages each lay out in their own way.

A builder returns None when a run has nothing for its table.
"""
