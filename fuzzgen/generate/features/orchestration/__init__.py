"""Features for the orchestration function: calls, tasks and views of tensors."""
