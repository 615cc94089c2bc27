"""A worked example: real trials, and a simulated panel."""
