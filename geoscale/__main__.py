from geoscale.cli.main import main

main()
