"""Prints fresh secrets for docker-compose.yml, as a .env file."""

import base64
import secrets

PASSWORDS = ("POSTGRES_PASSWORD", "AIRFLOW_DB_PASSWORD", "LEDGER_DB_PASSWORD", "REDIS_PASSWORD", "ADMIN_PASSWORD")

for name in PASSWORDS:
    print(f"{name}={secrets.token_hex(16)}")
for name in ("API_SECRET_KEY", "JWT_SECRET"):
    print(f"{name}={secrets.token_hex(64)}")
print(f"FERNET_KEY={base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()}")
