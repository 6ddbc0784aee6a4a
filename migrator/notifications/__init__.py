"""Sends the events of runs to webhooks and to an OpenTelemetry collector."""
