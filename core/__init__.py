"""Everything that is not a page. Nothing in here imports Dash."""
