"""What every training step goes through: the tables, the rewards and the returns."""
