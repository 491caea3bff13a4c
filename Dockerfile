# A worker's image. Run `make build` on Linux first: it holds the two programs and nothing else of ours.
ARG BASE=alpine:3.22
FROM ${BASE}
COPY bin/respawn bin/respawn-guest /usr/local/bin/
ENV RESPAWN_HOME=/var/lib/respawn
VOLUME /var/lib/respawn
HEALTHCHECK --interval=10s --start-period=60s CMD ["respawn", "doctor"]
ENTRYPOINT ["respawn"]
CMD ["worker"]
