"""ray job submit --working-dir . -- python jobs/grade.py MODEL RECORDINGS --out DIR"""

import sys

from psyvoice_dist.cli import main

sys.exit(main(["grade", *sys.argv[1:]]))
