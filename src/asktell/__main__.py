"""`python -m asktell` is the `asktell` command."""

from asktell.cli import main

main()
