from betaline.cli import main

main(prog_name="betaline")
