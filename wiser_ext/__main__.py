"""`python -m wiser_ext`, which is how `torchrun` and `accelerate launch` start it."""

if __name__ == "__main__":
    from wiser_ext.commands.main import main

    main()
