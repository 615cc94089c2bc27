"""The vocabulary that every part of Tare shares, as immutable, validated values."""
