"""What recognition returns, and how the results of a recording's parts become one."""
