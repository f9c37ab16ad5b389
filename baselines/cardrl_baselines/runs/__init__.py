"""What every algorithm shares: configs, tables, rollouts, ranks and the run folder."""
