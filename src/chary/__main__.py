from chary.ui.cli import main

main()
