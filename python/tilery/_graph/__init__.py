"""The one graph builder. It knows no array library, and takes each shape and dtype from C++."""
