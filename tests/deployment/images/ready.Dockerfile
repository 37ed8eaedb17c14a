# A build stage whose `cargo` hands over a binary that is already built.
FROM harness-evolve-test/debian
RUN printf '#!/bin/sh\nmkdir -p target/release && cp /ready target/release/harness-evolve\n' \
    >/usr/local/bin/cargo && chmod +x /usr/local/bin/cargo
COPY harness-evolve /ready
