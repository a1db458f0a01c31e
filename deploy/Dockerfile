# docker build --file deploy/Dockerfile --tag driftline .

# The full image has the C compiler that the kernels need.
FROM python:3.11 AS build
COPY . /src
RUN python -m venv /opt/driftline \
    && /opt/driftline/bin/pip install --no-cache-dir "/src[fast,msk,oauth,registry]" \
    && install /src/deploy/image/probe /opt/driftline/bin

FROM python:3.11-slim
COPY --from=build /opt/driftline /opt/driftline

# The late-label buffer is an SQLite temporary file. It can be large, so keep /var/tmp on a disk.
ENV PATH=/opt/driftline/bin:$PATH \
    SQLITE_TMPDIR=/var/tmp \
    DRIFTLINE_METRICS_HOST=0.0.0.0 \
    DRIFTLINE_METRICS_PORT=9108

# Nothing belongs to this id, so any other works as well.
USER 10001:10001
WORKDIR /var/tmp
EXPOSE 9108
HEALTHCHECK CMD ["probe", "/healthz"]
ENTRYPOINT ["driftline"]
CMD ["worker"]
