from cogfit.cli import main

main()
