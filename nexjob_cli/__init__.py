"""One command that replaces cron and a job queue."""
