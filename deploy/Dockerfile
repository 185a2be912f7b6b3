# One image for every service and command. It has no torch and no Java. Build it from the project's folder:
#   docker build --file deploy/Dockerfile --tag chartstream:0.1.0 .
FROM python:3.14-slim-trixie AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/chartstream \
    && /opt/chartstream/bin/pip install --no-cache-dir --constraint requirements.lock .

FROM python:3.14-slim-trixie
COPY --from=build /opt/chartstream /opt/chartstream
ENV PATH=/opt/chartstream/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/chartstream \
    OMP_NUM_THREADS=1 \
    OPENBLAS_NUM_THREADS=1 \
    CHARTSTREAM_BUNDLE_STORE=/var/lib/chartstream/bundles
RUN useradd --uid 10001 --user-group --no-log-init --create-home chartstream \
    && install -d -o chartstream -g chartstream /var/cache/chartstream /var/lib/chartstream/bundles
USER 10001:10001
WORKDIR /home/chartstream

# Compiles the loops now, so that no service has to as it starts. The cache stays writable, since on another
# kind of processor Numba compiles them again.
COPY examples/notes.jsonl .
RUN chartstream run notes.jsonl > /dev/null

EXPOSE 8470
ENTRYPOINT ["chartstream"]
CMD ["--help"]
