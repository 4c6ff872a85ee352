"""What PyTorch must be told about a call. Nothing here is imported until a tensor needs it."""
