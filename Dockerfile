# docs/running.md says how to use this, and config/compose.yaml runs it beside Redis.
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY requirements.lock ./
RUN python -m venv /opt/spamd && /opt/spamd/bin/pip install --no-cache-dir -r requirements.lock
COPY pyproject.toml README.md ./
COPY corpus corpus
COPY spamd spamd
RUN /opt/spamd/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim-bookworm
RUN apt-get update && apt-get install -y --no-install-recommends libarchive13 \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/spamd spamd \
    && install -d -o spamd -g spamd -m 700 /var/lib/spamd
COPY --from=build /opt/spamd /opt/spamd
COPY config/healthcheck.py /opt/spamd/
# With no store configured, the SQLite file is /var/lib/spamd/spamd.sqlite.
ENV PATH=/opt/spamd/bin:$PATH XDG_DATA_HOME=/var/lib TMPDIR=/var/tmp
USER 10001:10001
VOLUME ["/var/lib/spamd", "/var/tmp"]
HEALTHCHECK --interval=30s --timeout=10s --start-period=20s \
    CMD ["python", "/opt/spamd/healthcheck.py"]
ENTRYPOINT ["spamd"]
CMD ["serve"]
