"""Four algorithms, under the names that msccl-tools gives them. Call one in a program's block."""
