"""The ways in which a value goes wrong, one module each. A kind finds faults in the answers; it decides no cell."""
