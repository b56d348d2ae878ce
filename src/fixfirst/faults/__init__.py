"""What is learned from answers: how the table went wrong, and what its cells should hold."""
