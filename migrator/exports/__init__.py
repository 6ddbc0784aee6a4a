"""Produces the evidence of a run, as reports and bundles, and verifies a bundle or a store against its audit log."""
