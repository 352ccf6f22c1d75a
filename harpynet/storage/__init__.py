"""Reading and writing files safely, and keeping what is slow to make."""
