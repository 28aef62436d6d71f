"""Rows and columns of any kind of data: from a file to a `Table` whose cells know their places."""
