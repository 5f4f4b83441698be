from nexjob_cli.cli import main

main()
