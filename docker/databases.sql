-- Airflow and the ledger each get a database that the other's account cannot open.
\getenv airflow_password AIRFLOW_DB_PASSWORD
\getenv ledger_password LEDGER_DB_PASSWORD
CREATE USER airflow PASSWORD :'airflow_password';
CREATE USER ledger PASSWORD :'ledger_password';
CREATE DATABASE airflow OWNER airflow;
CREATE DATABASE ledger OWNER ledger;
REVOKE ALL ON DATABASE airflow, ledger FROM PUBLIC;
