"""What is sent through both sides: seeded generators and users' files."""
