# As `from`, this matches every session on this model, whatever its prompt and tools.
model: old-model
