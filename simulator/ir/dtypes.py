"""Element types."""

#: `scale64` is the word in which the fixpipe takes a scale. Its low half holds a float32.
ELEMENT_BYTES = {"fp16": 2, "bf16": 2, "fp32": 4, "int8": 1, "int32": 4, "scale64": 8}
