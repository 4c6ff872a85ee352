"""`ty.fuse`: runs a Python function on tracers in place of its arrays, and compiles their graph.

A call goes fused → recording → trace. `libraries` finds what is particular to an array library.
"""
