"""`torch.compile(model, backend="tilery")`.

AOTAutograd hands over graphs of ATen operators. `compiled` runs each on tracers the first time that
it meets some sizes, and keeps what was launched as a `schedule`, which later calls replay.
"""
