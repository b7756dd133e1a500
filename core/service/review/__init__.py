"""Experts' verdicts, and what they look at before they give one."""
