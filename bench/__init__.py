"""Times Sfumato against other Stable Diffusion runtimes. Run `python3 -m bench --help`."""
