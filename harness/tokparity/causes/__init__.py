"""From many differences to a few causes. A cause is proven when a twin that has it predicts the runtime's answers."""
