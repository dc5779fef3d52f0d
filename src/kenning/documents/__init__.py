"""Turn files, folders, zips, repositories and URLs into text and passages."""
