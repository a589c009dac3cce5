"""ray job submit --working-dir . -- python jobs/sweep.py STUDY --out DIR --trees 10,50,100"""

import sys

from psyvoice_dist.cli import main

sys.exit(main(["sweep", *sys.argv[1:]]))
