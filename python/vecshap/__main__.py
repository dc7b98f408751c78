"""`python -m vecshap` is the `vecshap` command."""

from vecshap._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
