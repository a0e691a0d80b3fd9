"""Runs Landfall's commands, and reads the tables that it has landed."""

from landfall.commands import Command, Failed, Report, run, verify
from landfall.tables import dataset, files

__all__ = ["Command", "Failed", "Report", "dataset", "files", "run", "verify"]
