"""From a stream of rows to the evidence on each of them."""
