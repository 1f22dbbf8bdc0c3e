FROM python:3.14.8-slim-bookworm

# Sites share the machine's cores, so a thread that waits must not spin.
ENV OMP_WAIT_POLICY=PASSIVE \
    FLWR_TELEMETRY_ENABLED=0 \
    FLWR_DISABLE_UPDATE_CHECK=1 \
    PYTHONUNBUFFERED=1 \
    HOME=/tmp \
    USER=hedgerow

RUN apt-get update && apt-get install --yes --no-install-recommends mosquitto && rm -r /var/lib/apt/lists

COPY . /usr/src/hedgerow
WORKDIR /usr/src/hedgerow
RUN --mount=type=cache,target=/var/cache/pip PIP_CACHE_DIR=/var/cache/pip python -m pip install .

USER 1000:1000
WORKDIR /srv
CMD ["hedgerow", "--help"]
