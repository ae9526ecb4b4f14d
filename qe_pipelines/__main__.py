import sys

from qe_pipelines.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
