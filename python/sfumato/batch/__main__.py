import sys

from sfumato.batch._command import main

sys.exit(main(sys.argv[1:]))
