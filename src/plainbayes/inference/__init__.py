"""From a model and evidence to a plan, and from the plan to a posterior."""
