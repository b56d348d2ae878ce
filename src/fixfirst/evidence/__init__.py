"""What a table says about itself: spelling, dependencies, neighbours."""
