"""What training leaves behind, and how it reads new rows."""
