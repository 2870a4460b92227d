from methodsim.cli import main

main()
