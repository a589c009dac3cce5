"""ray job submit --working-dir . -- python jobs/study.py STUDY --out DIR"""

import sys

from psyvoice_dist.cli import main

sys.exit(main(["run", *sys.argv[1:]]))
