"""The scripts that a kit carries. They run on the NPU host, under Python 3.8 or later, without Tilewright."""
