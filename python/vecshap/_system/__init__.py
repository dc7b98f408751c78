"""All that depends on the operating system."""
