"""A real model on public task sets: the optimizers and their baselines, at equal budgets."""
