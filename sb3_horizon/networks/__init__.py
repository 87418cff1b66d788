"""The parts of a Q-network: torsos, noisy layers, the recurrent core and value heads."""
