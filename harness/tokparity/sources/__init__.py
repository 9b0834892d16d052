"""Where models and GGUFs come from: folders, lists, the hub and URLs."""
