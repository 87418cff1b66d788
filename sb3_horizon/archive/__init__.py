"""Return, then explore (Ecoffet et al., 2021): episodes that start from states reached before."""
