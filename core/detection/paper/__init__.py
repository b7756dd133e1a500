"""Paper 1 as published: LOF and an MLP on single samples, a window, and the cluster test."""
