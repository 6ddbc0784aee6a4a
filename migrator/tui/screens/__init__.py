"""One file for each screen and dialog. A screen reads, hands rows to its widgets, and answers keys."""
