FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl libgomp1 \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE /src/
# PyPI's torch for Linux brings gigabytes of CUDA, which campusgate never uses. Name an index of builds for CPUs here.
ARG TORCH_INDEX_URL=""
RUN pip install --no-cache-dir --no-deps --constraint /src/constraints.txt \
    ${TORCH_INDEX_URL:+--index-url "$TORCH_INDEX_URL"} torch
COPY plugins /src/plugins
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[server]" && rm -r /src

# Volumes take their owner from these folders.
RUN useradd --uid 50000 --create-home --home-dir /opt/campusgate campusgate
USER campusgate
WORKDIR /opt/campusgate
RUN mkdir -p airflow/logs outbox exports && mkdir --mode 700 workspace

ENV AIRFLOW_HOME=/opt/campusgate/airflow NUMBA_CACHE_DIR=/opt/campusgate/.cache/numba
CMD ["campusgate", "--help"]
