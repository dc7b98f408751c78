"""scikit-learn: its trees, and the Pipelines and committees that hold any library's."""

from vecshap._converters.library import Library
from vecshap._converters.sklearn.dispatch import convert

LIBRARY = Library(name="scikit-learn", oldest=(1, 4), convert=convert, options=("convert_member",))
