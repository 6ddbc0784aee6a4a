"""What can be shown afterwards: bundles, reports, the audit chain, notifications and retention."""
