ARG PYTHON_IMAGE=python:3.12-slim-bookworm

FROM ${PYTHON_IMAGE} AS build
# Add "cuda" for a GPU.
ARG EXTRAS=postgres,dask
WORKDIR /src
COPY pyproject.toml README.md ./
COPY kernels kernels
COPY service service
COPY migrations migrations
COPY clients/python clients/python
RUN python3 -m venv /opt/asktell \
    && /opt/asktell/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM ${PYTHON_IMAGE}
RUN useradd --uid 10001 --home-dir /data --create-home asktell
COPY --from=build /opt/asktell /opt/asktell
COPY examples /opt/asktell/examples
# Kernels are compiled for the host's own processor at the first start, and kept in the volume.
ENV PATH=/opt/asktell/bin:$PATH \
    ASKTELL_HOST=0.0.0.0 \
    ASKTELL_PORT=8000 \
    ASKTELL_DATABASE=sqlite:////data/asktell.db \
    NUMBA_CACHE_DIR=/data/kernels
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=120s \
    CMD ["python3", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['ASKTELL_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["asktell", "serve"]
