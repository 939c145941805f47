"""Read outcomes from users' files and survey platforms' exports."""
