"""Where the cases of a study come from. base.py has the contract."""
