from har.cli import program

program()
