"""Draws small random TFLite models, and records what their runtime computes.

`catalogue` lists what may be drawn, `generators` draw one operator each, and `draft` joins them into a model.
"""
