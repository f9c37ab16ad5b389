"""One algorithm a file. Each imports only public names, so any can be copied and changed."""
