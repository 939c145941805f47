"""Example data. README.md in this folder says where each file comes from."""
