"""What commands print for people. Each function yields lines of plain text."""
