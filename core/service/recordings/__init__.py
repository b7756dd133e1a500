"""Browsing, labelling and removing recordings."""
