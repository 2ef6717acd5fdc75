"""The site's own Celery tasks, and the processes that run them."""
