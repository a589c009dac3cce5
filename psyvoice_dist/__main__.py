import sys

from psyvoice_dist.cli import main

sys.exit(main())
