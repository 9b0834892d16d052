"""What is compared. Expected values come from the reference, never from the converter."""
