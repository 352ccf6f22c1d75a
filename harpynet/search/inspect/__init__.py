"""Two ways to look inside a search: replaying one path, and watching them all."""
