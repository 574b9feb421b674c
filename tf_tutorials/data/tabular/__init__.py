"""Reading tables, and encoding their columns as features."""
