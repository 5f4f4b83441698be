"""The one API, for users and for the command line and the dashboard."""
