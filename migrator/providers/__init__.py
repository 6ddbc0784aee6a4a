"""Calls models over their HTTP APIs, or plays a recording back in place of one."""
