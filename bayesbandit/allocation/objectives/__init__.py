"""What a plan aims at. base.py has the contract."""
