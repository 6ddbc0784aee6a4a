"""The console. It reads the store and writes commands through the facade, and so closing it ends nothing."""
