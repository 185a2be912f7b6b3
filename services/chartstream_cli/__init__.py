"""The chartstream command."""
