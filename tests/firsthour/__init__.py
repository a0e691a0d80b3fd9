"""The commands and files that a new user meets first."""
