"""`python -m sfumato`, which is the command line."""

from sfumato._command import main

main()
