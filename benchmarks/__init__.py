"""Speed and memory, side by side with other miners. Run `python -m benchmarks --help`."""
