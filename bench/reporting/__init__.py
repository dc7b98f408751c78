"""The generated tables and the chart."""
