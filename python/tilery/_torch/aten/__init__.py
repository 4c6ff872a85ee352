"""The one table that lowers PyTorch's ATen operators to graphs."""
