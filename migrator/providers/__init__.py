"""Clients for model APIs."""
