"""What runs in a job's process, and the wire format.

A job's interpreter may be Python 3.10 with no nexjob installed, and loads this package by path under
another name. So it imports only the standard library, and its own files only relatively.
"""
