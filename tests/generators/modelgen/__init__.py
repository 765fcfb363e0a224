"""Builds int8 TFLite models, and records what TFLite Micro computes from them.

`network` adds layers and chooses their scales, `file` knows the flatbuffer, and `recording` runs the result.
`cases` has fixed uses of every operator, and `random` draws whole models.
Nothing here uses the compiler, so its outputs can judge the compiler.
"""
