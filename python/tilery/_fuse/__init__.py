"""`ty.fuse`: runs a Python function on stand-ins for its arrays, and compiles what it recorded.

fused → trace → program → the compiled library. A tracer is the stand-in; torch_calls and
numpy_calls say what each library's functions do to one.
"""
