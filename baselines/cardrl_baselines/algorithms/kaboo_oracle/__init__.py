"""`oracle`: a Kaboo player, taught by a critic that sees all cards."""
