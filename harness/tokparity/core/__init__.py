"""The values and plumbing that every package uses: cases, answers, differences, errors and files."""
