from bayesbandit.cli.main import program

program()
