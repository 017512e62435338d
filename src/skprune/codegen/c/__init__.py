"""Write a program as one C99 header, and say how much flash that takes.

In this package's text ``@`` stands for the header's prefix, and ``~`` for a part's.
"""

from skprune.codegen.c.header import c_header, checked_name, flash_bytes

__all__ = ["c_header", "checked_name", "flash_bytes"]
