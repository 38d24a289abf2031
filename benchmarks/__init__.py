"""Our speed beside that of the usual way to do each job."""
