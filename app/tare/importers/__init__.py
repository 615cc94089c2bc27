"""From a reviewer's file to validated trials, opinions and evidence."""
