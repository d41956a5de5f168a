"""`python -m sfumato.batch prompts.jsonl --out DIR` draws a table of prompts, here or on a Ray cluster.

`_table` reads the rows, `_tasks` makes each a task for every image, `_dispatch` deals those out to a `_worker` in each
place, and `_folder` keeps what comes back. Only `_ray` knows of Ray.
"""
