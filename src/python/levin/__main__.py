from levin._program import main

main()
