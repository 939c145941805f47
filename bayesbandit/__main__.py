from bayesbandit.cli.main import main

main()
