//! Parses, checks and evaluates CEL within a cost budget.
