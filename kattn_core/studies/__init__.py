"""What a user asks for. Each study is a package with a request, a result, a `run` and a presenter; see table.py."""
