"""The bridge to R. Nothing else in grshrink needs R."""
