"""Make a failing input as small and as plain as it can be."""
