# Any image whose `cargo` can build the workspace, on a glibc no newer than the last stage's.
ARG RUST_IMAGE=rust:1.95.0-bookworm

FROM ${RUST_IMAGE} AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY migrations migrations
COPY runners runners
COPY shared shared
COPY services services
RUN CARGO_PROFILE_RELEASE_STRIP=true cargo build --locked --release --bin harness-evolve \
    && mv target/release/harness-evolve / \
    && rm -r target

FROM debian:bookworm-20260918-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl openssl python3-venv tini \
    && rm -r /var/lib/apt/lists/* \
    && python3 -m venv --system-site-packages /opt/venv \
    && useradd --uid 10001 --user-group --create-home evolve \
    && install -d -o evolve -g evolve /models
ENV PATH=/opt/venv/bin:$PATH LANG=C.UTF-8 HF_HOME=/models HARNESS_EVOLVE_HEALTH=0.0.0.0:9464

# What agents need. The sandbox lets them read /usr, /usr/local and the virtual environment.
ARG APT_PACKAGES
RUN [ -z "$APT_PACKAGES" ] || { apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $APT_PACKAGES \
    && rm -r /var/lib/apt/lists/*; }
ARG PIP_PACKAGES
RUN [ -z "$PIP_PACKAGES" ] || pip install --no-cache-dir $PIP_PACKAGES

COPY deploy/container /opt/deploy
COPY deploy/roles.sql /opt/deploy/
# A checkout's modes depend on its umask and file system.
RUN chmod -R 755 /opt/deploy
COPY --from=build /harness-evolve /usr/local/bin/

USER 10001:10001
WORKDIR /home/evolve
HEALTHCHECK --interval=5s --timeout=5s --retries=5 --start-period=2m \
    CMD ["curl", "--silent", "--fail-with-body", "--noproxy", "*", "http://127.0.0.1:9464/readyz"]
# tini reaps the processes that agents orphan.
ENTRYPOINT ["tini", "--", "/opt/deploy/start"]
