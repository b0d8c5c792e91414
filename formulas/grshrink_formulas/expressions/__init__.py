"""What a formula computes from each row, as trees that can be saved."""
