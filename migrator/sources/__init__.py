"""Where transcripts are read from."""
