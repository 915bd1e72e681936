"""A real Airflow on PostgreSQL, Redis and two Celery workers. It is a package, so that the stack ends with it."""
