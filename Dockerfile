FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY app app
COPY simulator simulator
COPY tilewright tilewright
COPY tiling tiling
RUN python3 -m venv /opt/tilewright \
    && /opt/tilewright/bin/pip install --no-cache-dir --constraint constraints.txt ".[postgres,dask]"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/tilewright /opt/tilewright
RUN useradd --uid 10001 --home-dir /data tilewright \
    && install -d --owner 10001 /data /var/cache/tilewright
USER 10001
WORKDIR /data
# Compiled for a generic CPU, the engine need not be compiled again on the host that runs the image.
ENV PATH=/opt/tilewright/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/tilewright \
    NUMBA_CPU_NAME=generic \
    TILEWRIGHT_DB=/data/registry.db
RUN python -c "import simulator; simulator.prepare()"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["tilewright"]
CMD ["serve", "--host", "0.0.0.0"]
