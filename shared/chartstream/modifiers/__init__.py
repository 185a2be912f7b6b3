"""Links doses, values, sites and other modifiers to entities."""
