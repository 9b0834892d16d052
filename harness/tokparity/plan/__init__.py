"""What a run is to do: its options, its model and its inputs."""
