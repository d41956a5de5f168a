"""One module for each peer. They run in the peers' environment, each in a process of its own."""
