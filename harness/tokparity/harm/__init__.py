"""What wrong ids cost: the real model is run on the ids that it gets, and on those that it should get."""
