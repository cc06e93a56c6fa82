from cudabox.cli.main import main

main()
