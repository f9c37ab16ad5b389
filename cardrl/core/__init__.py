"""Games in progress, one or many: move, observe, copy and record. All input is checked here."""
