"""Reading tables as people save them. Only `options` and `export` load without PyArrow."""
