"""From a file, folder, archive or address to documents."""
