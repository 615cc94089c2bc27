"""The manual, served inside the app."""
