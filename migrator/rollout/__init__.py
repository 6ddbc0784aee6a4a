"""Plans runs, advances moves, decides gates and carries out operators' commands."""
