"""Times every feature beside a peer. Each part is a function that takes a `Setup` and yields `Figure`s."""
