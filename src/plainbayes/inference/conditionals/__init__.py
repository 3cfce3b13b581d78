"""How each unknown that an exact step removed follows from those that are left."""
