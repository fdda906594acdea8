"""A PFN frozen for one device and precision: the path that every interface runs."""
