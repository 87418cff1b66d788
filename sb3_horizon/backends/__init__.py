"""How plain functions are run fast. The only place for kernels, and for the private names of torch."""
