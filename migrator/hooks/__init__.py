"""What agents embed. It is on a production request path, so it imports little."""
