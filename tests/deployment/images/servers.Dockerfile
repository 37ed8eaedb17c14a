# Debian's builds of the servers, laid out as far as compose.yaml relies on the real images.
FROM harness-evolve-test/debian AS servers
RUN useradd --system --uid 999 --user-group --home-dir /var/lib/postgresql postgres \
    && mkdir /etc/postgresql-common \
    && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.conf \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        busybox nats-server postgresql-15 python3 \
    && rm -r /var/lib/apt/lists/* /usr/lib/*/libLLVM* /usr/lib/postgresql/15/lib/llvmjit* \
    && ln -s /bin/busybox /usr/local/bin/wget

FROM servers AS nats

FROM servers AS jaeger
COPY jaeger.py /
USER 10001
ENTRYPOINT ["python3", "/jaeger.py"]

FROM servers AS postgres
ENV PATH=/usr/lib/postgresql/15/bin:$PATH PGDATA=/var/lib/postgresql/data
RUN install -d -o postgres -g postgres -m 1777 $PGDATA /var/run/postgresql
COPY postgres-entrypoint /
VOLUME $PGDATA
STOPSIGNAL SIGINT
ENTRYPOINT ["sh", "/postgres-entrypoint"]
