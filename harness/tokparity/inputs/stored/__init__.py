"""The formats in which users store texts. Each reader streams the records of one."""
