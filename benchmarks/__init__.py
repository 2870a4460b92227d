"""methodsim beside its R peers. Run `make bench`."""
