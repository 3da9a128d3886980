"""One file an experiment. In an installed package these are `semai_jax.configs`."""
