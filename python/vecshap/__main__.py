"""`python -m vecshap` is the `vecshap` command."""

from vecshap._cli import program

if __name__ == "__main__":
    raise SystemExit(program())
