"""Scripts for the child process. They import nothing of this package, so any Python with the extra can run them."""
