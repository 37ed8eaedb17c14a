FROM scratch
LABEL harness-evolve-test=stand-in
ADD root.tar /
# The host may reach crates.io and PyPI through a mirror that only it trusts.
COPY host-ca.crt /etc/ssl/certs/host-ca
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    CARGO_HTTP_CAINFO=/etc/ssl/certs/host-ca PIP_CERT=/etc/ssl/certs/host-ca
