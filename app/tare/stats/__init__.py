"""The mathematics: arrays and frozen dataclasses in and out."""
