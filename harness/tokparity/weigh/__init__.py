"""The stage that weighs: how much each finding matters, what to do about it, and the verdict."""
