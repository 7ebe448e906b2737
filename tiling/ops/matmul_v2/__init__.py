"""MatMulV2, the op behind most decode calls, and the batched and static ops that are timed on its kernel."""
