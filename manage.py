#!/usr/bin/env python3
from evalplatform.cli import main

if __name__ == "__main__":
    main()
